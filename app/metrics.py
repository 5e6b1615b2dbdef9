"""What `/metrics` reports. The number of series is bounded, whatever clients send."""

import os
from collections.abc import Sequence
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import multiprocess

from core import Notice

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # set when several server processes add up their counts
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
MAX_MODELS, OTHER_MODELS = 100, "(other)"  # which no model can be named

REQUESTS = prometheus.Counter(
    "moonfit_requests", "Requests answered.", ["route", "method", "status"]
)
LATENCY = prometheus.Histogram(
    "moonfit_request_duration_seconds", "Time to answer a request.", ["route"], buckets=BUCKETS
)
ROWS = prometheus.Counter("moonfit_predicted_rows", "Rows predicted.")
MODEL_ROWS = prometheus.Counter("moonfit_model_rows", "Rows predicted by a model.", ["model"])
WARNINGS = prometheus.Counter(
    "moonfit_model_warnings", "Warnings on a model's predictions.", ["model", "code"]
)
WARNED_ROWS = prometheus.Counter(
    "moonfit_model_warned_rows", "Rows that those warnings concern.", ["model", "code"]
)
JOBS = prometheus.Counter("moonfit_jobs", "Training jobs ended.", ["status"])
JOBS_RUNNING = prometheus.Gauge(
    "moonfit_jobs_running", "Jobs running.", multiprocess_mode="livesum"
)
JOBS_QUEUED = prometheus.Gauge(
    "moonfit_jobs_queued", "Jobs in the queue.", multiprocess_mode="livesum"
)

TROUBLE = prometheus.Gauge(
    "moonfit_model_trouble",
    "1 if a model's monitoring verdict is drifted or decayed.",
    ["model"],
    multiprocess_mode="mostrecent",
)

STARTED = prometheus.Gauge(
    "moonfit_start_time_seconds", "When the counts began.", multiprocess_mode="min"
)
STARTED.set_to_current_time()
for _status in ("succeeded", "failed", "cancelled"):
    JOBS.labels(_status)  # from 0, or the first of each would be no increase

_named_models: set[str] = set()


def count_rows(model: str, rows: int) -> None:
    ROWS.inc(rows)
    MODEL_ROWS.labels(model_label(model)).inc(rows)


def count_warnings(model: str, warnings: Sequence[Notice]) -> None:
    model = model_label(model)
    for code in {notice.code for notice in warnings}:
        counts = [notice.count or 0 for notice in warnings if notice.code == code]
        WARNINGS.labels(model, code).inc(len(counts))
        WARNED_ROWS.labels(model, code).inc(max(counts))  # several columns may fail in one row


def model_label(model: str) -> str:
    if len(_named_models) < MAX_MODELS:
        _named_models.add(model)
    return model if model in _named_models else OTHER_MODELS


def render() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return prometheus.generate_latest()
    for file in Path(os.environ[SHARED_FOLDER]).glob("gauge_livesum_*.db"):
        try:
            os.kill(int(file.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:  # its jobs died with it
            file.unlink(missing_ok=True)
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return prometheus.generate_latest(registry)
