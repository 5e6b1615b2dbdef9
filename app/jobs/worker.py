"""The life of a worker process: take a task from the pipe, run it, send back what came of it."""

import errno
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

from threadpoolctl import threadpool_limits

from app import logs
from app.errors import Problem, TooLarge, fault
from app.jobs.memory import be_killed_first

NICENESS = 10


def serve(pipe: Connection) -> None:
    logs.configure()
    os.nice(NICENESS)
    be_killed_first()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too; the server decides
    die_with_parent()
    try:
        while True:
            _run_next(pipe)
    except EOFError, BrokenPipeError:
        return
    except MemoryError:  # a task or its result was too large to pass
        os._exit(errno.ENOMEM)


def guarded[Result](task: Callable[..., Result], *arguments: Any) -> Result | Problem:
    """A task's result, or its failure in a form that is safe to send and to show."""
    try:
        # BLAS would count the host's cores; a fit is told how many it may use.
        with threadpool_limits(1, "blas"):
            return task(*arguments)
    except Problem as problem:
        return problem
    except MemoryError:
        return TooLarge("out_of_memory", "The worker ran out of memory. Send fewer rows.")
    except Exception as error:
        return fault(error)


def _run_next(pipe: Connection) -> None:
    task, payload, arguments, has_file, reports = pipe.recv()
    if has_file:
        payload = payload.with_body(os.fdopen(recv_handle(pipe), "rb"))
    if reports:
        arguments = (*arguments, lambda *progress: pipe.send(("progress", progress)))
    try:
        pipe.send(("done", guarded(task, payload, *arguments)))
    finally:
        payload.close()


def die_with_parent() -> None:
    """Leave no orphan, even when the parent is killed outright."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
