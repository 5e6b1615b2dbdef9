import os
import pickle
import random
import re
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import app
import moonfit
from tests.samples import PENGUIN
from tests.server import PENGUINS, eventually

pytestmark = pytest.mark.filterwarnings("ignore::moonfit.ServiceWarning")

QUICK = {"target": "species", "preset": "textbook", "network": {"epochs": 60}}
ENDLESS = QUICK | {"network": {"epochs": 1_000_000}}


@pytest.fixture(scope="module")
def model(service):
    return service.train(PENGUINS, **QUICK).model


@pytest.fixture
def flaky(monkeypatch):
    """A client of a server that gives the statuses it is told to; and the bodies that it got."""
    monkeypatch.setattr("moonfit.connection.FIRST_PAUSE", 0)
    statuses, bodies = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            if status := statuses.pop(0):  # or else hang up
                self.send_response_only(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(b"{}")

    def told(*given):
        statuses.extend(given)
        return client, bodies

    with HTTPServer(("127.0.0.1", 0), Handler) as stub:
        threading.Thread(target=stub.serve_forever, args=[0.01]).start()
        with moonfit.Client(f"127.0.0.1:{stub.server_port}") as client:
            yield told
        stub.shutdown()


def test_a_model_from_its_training_to_its_deletion(service, name, tmp_path):
    first = service.train(PENGUINS, name=name, **QUICK)
    assert (first.version, first.live, first.held_back) == (1, True, None)
    assert service.describe(name).metrics == first.metrics
    assert service.evaluate(name, PENGUINS).metrics["accuracy"] > 0.9

    assert service.export(name, tmp_path / "saved") == (tmp_path / "saved").read_bytes()
    assert not service.import_model(name, tmp_path / "saved", promote=False).live
    assert service.promote(name, 2).live
    assert service.predict(name, PENGUIN).version == 2

    assert [each.version for each in service.versions(name)] == [2, 1]
    service.delete(name, version=1)
    assert [each.versions for each in service.models() if each.model == name] == [[2]]
    service.delete(name)
    assert name not in [each.model for each in service.models()]


def test_a_report_says_what_was_measured_and_why_a_version_was_held_back(service, model):
    with pytest.warns(moonfit.ServiceWarning) as caught:
        report = service.train(PENGUINS, name=model, **QUICK | {"target": "body_mass_g"})
    assert report.held_back in str(caught[-1].message)
    assert str(report).startswith(f"Trained {model}, version {report.version} (not live)\n")
    assert str(report).endswith(f"\nHeld back: {report.held_back}")
    assert str(service.describe(model, version=report.version)) == str(report)
    assert "\nMeasured on the rows that it learnt from" in repr(report)
    scores = str(report).partition("\nmetric")[2].partition("\n\n")[0].splitlines()[1:]
    assert [line.split()[0] for line in scores] == ["rmse", "mae", "r2"]


def test_a_report_sets_other_splits_cuts_and_the_live_version_beside_its_own(service, name):
    rng = random.Random(0)
    frailty = [rng.random() for _ in range(40)]
    doses = [rng.random() for _ in range(700)]
    visits = [{"day": at, "patient": f"p{at % 40}", "dose": dose} for at, dose in enumerate(doses)]
    ill = [dose + frailty[at % 40] + rng.random() / 2 > 1.3 for at, dose in enumerate(doses)]
    options = {"name": name, "time": "day", "preset": "fast", "note": "Monday"}
    for rows in (500, 700):
        report = service.train(visits[:rows], ill[:rows], **options)
    lines = [re.split("  +", line) for line in str(report).splitlines()]

    def auc(*metrics):
        return ["auc", *(f"{each['auc']:.3f}" for each in metrics)]

    others = ["rows held out at random", "rows with a new patient"]
    assert ["Note: Monday"] in lines
    assert ["Measured on later rows, by day:"] in lines
    assert ["metric", "score", "baseline", *others] in lines
    assert auc(report.metrics, report.baseline, *report.other_metrics) in lines
    assert auc(report.comparison["live"], report.comparison["new"]) in lines
    heading = ["threshold", "precision", "recall", "flagged"]
    cuts = [[f"{cut[key] or 0:.3f}" for key in heading] for cut in report.metrics["thresholds"]]
    assert lines[lines.index(heading) + 1] in cuts


def test_a_job_is_followed_or_cancelled(service, name):
    job = service.train(PENGUINS, name=name, wait=False, **ENDLESS)
    assert job.id in [each.id for each in service.jobs()]
    assert service.cancel(job.id).status == service.job(job.id).status == "cancelled"
    with pytest.raises(moonfit.Error, match="cancelled"):
        job.wait()


def test_ctrl_c_cancels_the_training(service, name):
    def job():
        return next((each for each in service.jobs() if each.model == name), {})

    def interrupt():
        eventually(lambda: job().get("progress"))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        service.train(PENGUINS, name=name, **ENDLESS)
    assert job().status == "cancelled"


def test_problems_are_raised_with_their_code(service):
    with pytest.raises(moonfit.Error) as failed:
        service.train(PENGUINS, target="kind")
    for error in (failed.value, pickle.loads(pickle.dumps(failed.value))):
        assert (error.code, error.status, error.column) == ("unknown_column", 422, "kind")
        assert "'kind'" in error.detail
    with pytest.raises(moonfit.Error, match="`sead` is not a known option"):
        service.train(PENGUINS, sead=1)


@pytest.mark.parametrize("odd", ["", ".", "..", "../jobs", "{}?", "{}/../{}"])
def test_a_name_never_leads_to_another_path(service, model, odd):
    for call in (service.describe, service.delete, service.job):
        with pytest.raises(moonfit.Error):
            call(odd.replace("{}", model))


def test_warnings_point_at_the_callers_line(service, model):
    with pytest.warns(moonfit.ServiceWarning, match="Atlantis") as caught:
        service.predict(model, PENGUIN | {"island": "Atlantis"})
    (warning,) = caught
    assert warning.filename == __file__
    assert (warning.message.code, warning.message.column) == ("unseen_category", "island")


def test_health_and_metrics(service):
    assert service.health().version == moonfit.__version__ == app.__version__
    assert "# TYPE moonfit_" in service.metrics()


def test_a_prediction_is_sent_again_whole(flaky):
    client, bodies = flaky(503, None, 429, 200)
    assert client.predict("penguins", PENGUINS) == {}
    assert bodies == [PENGUINS.read_bytes()] * 4


@pytest.mark.parametrize("statuses", [[503], [None], [429, 502], [429] * 4])
def test_a_training_is_sent_again_only_if_it_was_turned_away(flaky, statuses):
    client, bodies = flaky(*statuses, 202)
    with pytest.raises(moonfit.Error):
        client.train(PENGUINS, wait=False)
    assert len(bodies) == len(statuses)


def test_records_need_no_library_but_httpx(server, model):
    script = f"""
import sys, moonfit
moonfit.Client({server.url!r}).predict({model!r}, [{PENGUIN}])
print(*sys.modules)
"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "polars", "pyarrow", "pytest", "app", "core"} & set(imported)
