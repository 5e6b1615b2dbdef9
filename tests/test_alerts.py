"""The Prometheus rules in deploy/, played through by promtool."""

import re
import subprocess

import pytest
import yaml

from tests.samples import predict, quick, train
from tests.server import eventually
from tests.test_deploy import DEPLOY, program

RULES = DEPLOY / "alerts.yaml"
ROWS = 'moonfit_model_rows_total{job="j", model="churn"}'
GAPS = 'moonfit_model_warned_rows_total{job="j", model="churn", code="many_gaps"}'
UNSEEN = 'moonfit_model_warned_rows_total{job="j", model="churn", code="unseen_category"}'
ANSWERED = 'moonfit_requests_total{job="j", status="200"}'
FAULTS = 'moonfit_requests_total{job="j", status="503"}'
FAILED = 'moonfit_jobs_total{job="j", status="failed"}'
TROUBLE = 'moonfit_model_trouble{job="j", model="churn"}'
STARTED = 'moonfit_start_time_seconds{job="j"}'
LONG_AGO = "-100000x2000"

# Each series has a value a minute, in promtool's notation. All is judged at the given minute.
STORIES = {
    "all is well": ({ROWS: "0+50x200", GAPS: "0+1x200", UNSEEN: "0+2x200"}, 200, None),
    "an outage": (
        {ROWS: "0+50x200", GAPS: "0x170 0+50x30"},
        200,
        "MoonfitColumnGoesMissing",
    ),
    "a nightly batch's first warning": (
        {ROWS: "3000x179 6000x20", GAPS: "_x180 3000x20"},
        200,
        "MoonfitColumnGoesMissing",
    ),
    "an outage that is over": (
        {ROWS: "0+50x200", GAPS: "0+50x100 5000x100"},
        200,
        None,
    ),
    "too few rows to say": ({ROWS: "_x180 3x20", GAPS: "_x180 3x20"}, 200, None),
    "new categories": ({ROWS: "0+50x200", UNSEEN: "0+25x200"}, 200, "MoonfitUnfamiliarRows"),
    "silence": ({ROWS: "0+50x1000 50000x1000"}, 2000, "MoonfitModelGoesQuiet"),
    "a failed training": ({FAILED: "0x190 1x10"}, 200, "MoonfitTrainingFailed"),
    "one scrape missed an hour ago": (
        {FAILED: "3x139 stale 3x60", STARTED: "-100000x139 stale -100000x60"},
        200,
        None,
    ),
    "Prometheus was down an hour ago": (
        {
            ROWS: "1000x100 _x60 1000x40",
            GAPS: "900x100 _x60 900x40",
            FAILED: "3x100 _x60 3x40",
            STARTED: "-100000x100 _x60 -100000x40",
        },
        200,
        None,
    ),
    "a failure before the first scrape after a restart": (
        {FAILED: "1x190 1x10", STARTED: "-100000x190 11400x10"},
        200,
        "MoonfitTrainingFailed",
    ),
    "a decayed model": ({TROUBLE: "0x150 1x50"}, 200, "MoonfitModelInTrouble"),
    "faults": ({ANSWERED: "0+100x200", FAULTS: "0+5x200"}, 200, "MoonfitServerErrors"),
}


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES)
def test_each_alert_fires_when_it_should_and_alone(story, tmp_path):
    series, minute, alert = STORIES[story]
    series = {STARTED: LONG_AGO} | series
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    file = tmp_path / "story.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    run = subprocess.run(
        [program("promtool"), "test", "rules", file], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_rules_read_only_metrics_that_the_service_has(client, name):
    train(client, quick(name))
    predict(client, name, [[None, None]] * 20)
    eventually(lambda: "moonfit_model_trouble{" in client.get("/metrics").text)
    served = set(re.findall(r"^moonfit_\w+", client.get("/metrics").text, re.MULTILINE))
    assert set(re.findall(r"(?<!:)moonfit_\w+", RULES.read_text())) <= served
