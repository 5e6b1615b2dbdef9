"""A training under way: following it to its end, or cancelling it."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from moonfit.connection import Call, Connection
from moonfit.errors import Error, warn
from moonfit.replies import Reply, Report

STAGES = {"queued": "Waiting", "running": "Training"}
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 0.5
BAR_WIDTH = 24


class Job(Reply):
    """A job as it stood when last asked about: its `id`, `status`, `progress` and the rest."""

    def __init__(self, fields: Mapping[str, Any], connection: Connection) -> None:
        super().__init__(fields)
        self._connection = connection

    def refresh(self) -> Job:
        return self._ask("GET")

    def cancel(self) -> Job:
        """Stop the job. One that has ended, or is storing its model, stays as it is."""
        return self._ask("DELETE")

    def wait(self, progress: bool | None = None) -> Report:
        """The training's report. Ctrl-C cancels the job.

        Left out, `progress` shows a bar only in a terminal or a notebook.
        """
        try:
            with _progress_bar(progress) as show:
                self.refresh()._follow(show)
        except KeyboardInterrupt:
            self.cancel()._follow(lambda job, seconds: None)
            raise
        except Error as error:
            error.detail += f" Job {self['id']} may still be running."
            raise
        if self["status"] == "cancelled":
            raise Error("cancelled", "The job was cancelled.")
        if self["status"] == "failed":
            raise Error.of(self["error"])
        if self["result"] is None:
            raise Error("model_deleted", "The job succeeded, but its version has been deleted.")
        warn(self["result"]["warnings"])
        return Report(self["result"])

    def _ask(self, method: str) -> Job:
        self.update(self._connection.json(Call(method, f"/jobs/{self['id']}")))
        return self

    def _follow(self, show: Callable[[Job, float], None]) -> None:
        started = time.monotonic()
        while self["status"] in STAGES:
            show(self, seconds := time.monotonic() - started)
            # Asking less and less often makes no training seem more than 5% longer.
            time.sleep(min(max(seconds / 20, SHORTEST_PAUSE), LONGEST_PAUSE))
            self.refresh()


@contextmanager
def _progress_bar(wanted: bool | None) -> Iterator[Callable[[Job, float], None]]:
    """One line that is drawn over, and wiped at the end."""
    in_notebook = "ipykernel" in sys.modules
    screen = sys.stdout if in_notebook else sys.stderr  # a notebook shows errors in red
    if wanted is None:
        wanted = in_notebook or (screen is not None and screen.isatty())
    shown = ""

    def draw(line: str, end: str = "") -> None:
        nonlocal shown
        if wanted and line != shown:
            print(f"\r{line:{len(shown)}}", end=end, file=screen, flush=True)
            shown = line

    def show(job: Job, seconds: float) -> None:
        bar = ("━" * round(job["progress"] * BAR_WIDTH)).ljust(BAR_WIDTH, "─")
        loss = job["curve"] and job["curve"][-1]["loss"]
        line = f"{STAGES[job['status']]} {bar} {job['progress']:4.0%}  {seconds:.0f} s"
        draw(f"{line}  loss {loss:.3g}" if loss else line)

    try:
        yield show
    finally:
        draw("", end="\r")
