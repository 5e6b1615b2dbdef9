"""Traffic, outcomes and verdicts, over days that the service's clock is moved through."""

import io
import subprocess
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.samples import metric, ok, problem
from tests.server import CSV, MOONFIT, environment, eventually

MONDAY = date(2031, 1, 6)


def loans(count, seed, effect=2.0):
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(size=(2, count)).round(3)
    bad = rng.random(count) < 1 / (1 + np.exp(1 + effect * income - debt))
    ids = [f"L{seed}-{at}" for at in range(count)]
    return pd.DataFrame(
        {"loan": ids, "income": income, "debt": debt, "bad": np.where(bad, "yes", "no")}
    )


def send(client, path, frame, **options):
    return ok(client.post(path, params=options, content=frame.to_csv(index=False), headers=CSV))


def train(client, name, **options):
    return send(client, "/train", loans(3000, 0), name=name, target="bad", preset="fast", **options)


def serve(client, name, frame, **options):
    return send(client, "/predict", frame.drop(columns="bad"), model=name, id="loan", **options)


def tell(client, name, frame):
    reply = send(client, f"/models/{name}/outcomes", frame[["loan", "bad"]], id="loan")
    return reply["matched"], reply["unmatched"]


def monitor(client, name, **options):
    return ok(client.get(f"/models/{name}/monitor", params=options))


def test_a_quarter_with_late_outcomes_is_reported_truly(client, calendar, name):
    promised = train(client, name)["metrics"]
    weeks = [loans(600, 1 + week, effect=2 if week < 9 else -0.5) for week in range(13)]
    weeks[4]["income"] *= 3
    weeks[6] = weeks[6][:5]
    for week, frame in enumerate(weeks):
        calendar.go_to(MONDAY + timedelta(weeks=week))
        reply = serve(client, name, frame)
        frame["risk"], frame["said"] = np.array(reply["probabilities"])[:, 1], reply["predictions"]
        if week >= 3:
            assert tell(client, name, weeks[week - 3]) == (len(weeks[week - 3]), 0)
        verdict = monitor(client, name, by="week")["verdict"]
        assert verdict == {4: "drifted", 12: "decayed"}.get(week, "healthy") or week in (7, 8, 9)

    report = monitor(client, name, by="week")
    assert (report["promised"]["auc"], report["last_used"][:10]) == (promised["auc"], "2031-03-31")
    assert [each["drifted"] for each in report["periods"]] == [
        ["income"] * (w == 4) for w in range(13)
    ]
    assert [w for w, each in enumerate(report["periods"]) if each["verdict"] == "decayed"] in (
        [9],
        [4, 9],
    )
    for week, (period, frame) in enumerate(zip(report["periods"], weeks, strict=True)):
        assert (period["rows"], period["outcome_share"]) == (len(frame), float(week < 10))
        if week in (0, 4, 9):
            bad = frame.bad == "yes"
            expected = {
                "auc": metrics.roc_auc_score(bad, frame.risk),
                "log_loss": metrics.log_loss(bad, frame.risk),
                "recall": metrics.recall_score(bad, frame.said == "yes"),
            }
            assert {key: period["metrics"][key] for key in expected} == pytest.approx(
                expected, rel=1e-3
            )
            assert period["baseline"]["auc"] == 0.5
    assert [
        each["start"] for each in monitor(client, name, by="month", since="2031-02-10")["periods"]
    ] == ["2031-02-01", "2031-03-01"]
    assert len(monitor(client, name)["periods"]) == 85

    eventually(lambda: metric(client, "moonfit_model_trouble", model=name) == 1)
    (listed,) = [each for each in ok(client.get("/models"))["models"] if each["model"] == name]
    assert (listed["verdict"], listed["last_used"]) == ("decayed", report["last_used"])
    command = [MOONFIT, "monitor", name, "--by", "week", "--url", str(client.base_url)]
    run = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (run.returncode, "Training promised" in run.stdout) == (5, True)


def test_the_last_outcome_counts_against_the_last_prediction_before_it(client, calendar, name):
    def counted():
        periods = monitor(client, name)["periods"]
        return [
            (each["outcomes"], each["metrics"] and each["metrics"]["accuracy"]) for each in periods
        ]

    def loan(income, bad="no"):
        return pd.DataFrame({"loan": [17], "income": income, "debt": 0, "bad": bad})

    train(client, name)
    calendar.go_to(day := MONDAY + timedelta(200))
    assert tell(client, name, loan(0)) == (0, 1)
    serve(client, name, loan(-3))
    row = {"loan": 17.0, "income": 3, "debt": 0}
    ok(client.post("/predict", json={"model": name, "id": "loan", "X": row}))
    assert counted() == [(0, None)]
    assert tell(client, name, pd.concat([loan(0, "yes"), loan(0, "no")])) == (2, 0)
    assert counted() == [(1, 1)]
    ok(
        client.post(
            f"/models/{name}/outcomes", json={"id": "loan", "X": [{"loan": "17", "bad": "yes"}]}
        )
    )
    assert counted() == [(1, 0)]

    calendar.go_to(day + timedelta(1))
    serve(client, name, loan(-3))
    assert counted() == [(1, 0), (0, None)]
    tell(client, name, loan(0, "yes"))
    assert counted() == [(0, None), (1, 1)]


def test_a_large_file_is_logged_by_a_worker_and_joined_from_parquet(server, client, name):
    train(client, name)
    frame = loans(70_000, 5).assign(loan=np.arange(70_000), income=lambda t: t.income + 1234.5)
    serve(client, name, frame, threshold=0)
    frame[["loan", "bad"]].assign(loan=frame.loan + 100).to_parquet(file := io.BytesIO())
    reply = ok(client.post(f"/models/{name}/outcomes?id=loan", files={"file": file.getvalue()}))
    assert (reply["matched"], reply["unmatched"]) == (69_900, 100)
    (period,) = monitor(client, name)["periods"]
    assert (period["drifted"], period["metrics"]["recall"]) == (["income"], 1)
    assert period["warnings"] == [{"code": "out_of_range", "column": "income", "count": 70_000}]
    (segment,) = (server.store / "monitoring" / name / "predictions").iterdir()
    assert not {"income", "debt"} & set(pd.read_parquet(segment))

    ok(client.delete(f"/models/{name}"))
    assert not [file for file in (server.store / "monitoring" / name).rglob("*") if file.is_file()]
    train(client, name)
    assert (monitor(client, name)["verdict"], monitor(client, name)["periods"]) == ("unused", [])


@pytest.mark.slow
def test_counts_add_up_over_replicas_and_outlive_a_stop(start):
    first, second = start(), start()
    train(first.client, "m")
    for server, row in zip([first, second] * 100, loans(200, 1).to_dict("records"), strict=True):
        ok(
            server.client.post(
                "/predict", json={"model": "m", "id": "loan", "X": row | {"income": None}}
            )
        )
    for server in first, second:
        server.close()
    client = start().client
    assert sum(each["rows"] for each in monitor(client, "m")["periods"]) == 200
    assert monitor(client, "m", by="month")["periods"][-1]["drifted"] == ["income"]
    assert tell(client, "m", loans(200, 1)) == (200, 0)


@pytest.mark.slow
def test_a_store_that_is_away_fails_no_prediction_and_gets_the_records_later(start, tmp_path):
    server = start()
    train(server.client, "m")
    (blocker := server.store / "monitoring").write_text("a file, where a folder should be")
    for seed in range(3):
        serve(server.client, "m", loans(50, seed))
    assert monitor(server.client, "m")["periods"][-1]["rows"] == 150
    blocker.unlink()
    assert tell(server.client, "m", loans(50, 0)) == (50, 0)
    assert monitor(server.client, "m")["periods"][-1]["rows"] == 150


@pytest.mark.slow
def test_records_expire_by_age_and_by_size(start, calendar):
    calendar.go_to(MONDAY)
    settings = {"command": calendar.command, "monitor_days": 30, "monitor_bytes": 60_000}
    server = start(**settings)
    train(server.client, "m")
    for day in range(4):
        calendar.go_to(MONDAY + timedelta(day))
        serve(server.client, "m", loans(2000, day))
        monitor(server.client, "m")
    eventually(lambda: tell(server.client, "m", loans(2000, 0)) == (0, 2000), pause=0.5)
    assert tell(server.client, "m", loans(2000, 3)) == (2000, 0)
    server.close()
    calendar.go_to(MONDAY + timedelta(33))
    client = start(**settings).client
    eventually(lambda: len(monitor(client, "m")["periods"]) == 1)


def test_bad_requests_name_their_cause(client, name):
    train(client, name)
    row = {"income": 1, "debt": 1}
    refusal = problem(client.post("/predict", json={"model": name, "id": "loan", "X": row}), 422)
    assert refusal["column"] == "loan"
    problem(client.post(f"/models/{name}/outcomes", json={"X": [{"bad": "no"}]}), 422)
    problem(client.get(f"/models/{name}/monitor?by=hour"), 422)
    problem(client.get("/models/nobody/monitor"), 404)
