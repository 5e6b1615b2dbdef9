"""Running the application under Uvicorn, in a process tuned for it."""

import gc
import logging
import os
import re
import resource
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import forkserver

from pydantic import ValidationError

from app import logs
from app.errors import BadInput
from app.settings import Settings

GRACE_SECONDS = 7  # orchestrators kill after ten
WORKER_PING_SECONDS = 30  # a busy machine is no reason to kill a server process
OPEN_FILES = 10_240  # the most that macOS gives
HANDLERS = ("train", "transfer", "v2", "evaluate", "drift", "effects")
PRELOADED = ["app.jobs.worker", *(f"app.handlers.{name}" for name in HANDLERS)]


def serve(**flags: object) -> None:
    # Flags become variables, so that every server process reads the same settings.
    os.environ |= {f"MOONFIT_{k.upper()}": str(v) for k, v in flags.items() if v is not None}
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # spares starting threads that stay idle
    os.environ["PYTHONSAFEPATH"] = "1"  # or to a worker, an app.py in this folder would be ours
    settings = _settings()
    logs.configure()
    _allow_open_files(max(OPEN_FILES, 3 * settings.max_connections))

    import uvicorn

    from app.api.connections import ConnectionLimiter
    from app.api.fast_path import FastPathConnection
    from app.main import create_app
    from app.metrics import SHARED_FOLDER

    # Uvicorn raises the signal again once it has stopped; being asked to stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    app = create_app(settings)  # fails here, in one line, on a store that cannot be used
    if (key := app.state.access.generated_key) and sys.stderr.isatty():
        logging.getLogger("uvicorn.error").addFilter(partial(_show_page, key))
    with ExitStack() as cleanup:
        if settings.workers > 1:
            folder = tempfile.TemporaryDirectory(prefix="moonfit-metrics-")
            os.environ[SHARED_FOLDER] = cleanup.enter_context(folder)
        uvicorn.run(
            partial(_tuned_for, app) if settings.workers == 1 else "app.server:create_worker_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http=partial(FastPathConnection, limiter=ConnectionLimiter(settings)),  # type: ignore[arg-type]
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=WORKER_PING_SECONDS,
        )


def create_worker_app() -> object:
    """One of several server processes, which must not outlive their supervisor."""
    from app.jobs.worker import die_with_parent
    from app.main import create_app

    die_with_parent()
    logs.configure()
    return _tuned_for(create_app())


def _show_page(key: str, record: logging.LogRecord) -> bool:
    """Once Uvicorn has its port, print an address that lets the page in. No log gets the key."""
    if found := re.search(r"running on (http://\S+)", record.getMessage()):
        address = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//localhost:", found[1])
        print(f"Key: {key}\nOpen {address}/#key={key}", file=sys.stderr)
    return True


def _settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        detail = f"MOONFIT_{str(first['loc'][0]).upper()}: {first['msg']}."
        raise BadInput("invalid_setting", detail) from None


def _allow_open_files(wanted: int) -> None:
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, allowed), most))


def _tuned_for(app: object) -> object:
    from threadpoolctl import threadpool_limits

    forkserver.set_forkserver_preload(PRELOADED)  # so that a worker is ready in milliseconds
    forkserver.ensure_running()
    threadpool_limits(1, "blas")
    gc.freeze()  # or each full collection would walk all that was imported, and stall requests
    gc.set_threshold(20_000)  # a batch of requests in flight is no sign of garbage
    return app
