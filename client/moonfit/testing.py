"""A real service for tests: on a free loopback port, with an empty store."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from moonfit.client import Client
from moonfit.errors import Error

START_SECONDS, STOP_SECONDS, REPLY_SECONDS = 60, 15, 300
LISTENING = re.compile(r"running on (http://[\d.]+:\d+)")


@contextmanager
def serve(command: str | os.PathLike[str] | None = None, **settings: object) -> Iterator[Client]:
    """Run `moonfit serve`, and give a client of it. Keywords are settings, such as `max_cells`.

    Left out, `command` is MOONFIT_COMMAND, or else the `moonfit` beside this Python or on the PATH.
    """
    program = _find(command or os.environ.get("MOONFIT_COMMAND"))
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="moonfit-")))
        settings = {"host": "127.0.0.1", "port": 0, "store": home / "store"} | settings
        log = home / "log"
        process = subprocess.Popen(
            [program, "serve"],
            env=_environment(settings),
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=cleanup.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
        )
        cleanup.callback(_stop, process)
        url, key = _address(process, log), _spelled(settings.get("api_key"))
        client = cleanup.enter_context(Client(url, key, timeout=REPLY_SECONDS))
        client.health()
        yield client


def _find(command: str | os.PathLike[str] | None) -> Path:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    wanted = Path(command).expanduser() if command else "moonfit"
    if not (found := shutil.which(wanted, path=folders)):
        raise Error(
            "no_command",
            f"There is no command `{wanted}`. Install the service in an environment of its own, "
            "as `uv tool install` does, and put it on the PATH or name it in MOONFIT_COMMAND.",
        )
    return Path(found).absolute()


def _environment(settings: dict[str, object]) -> dict[str, str]:
    """Without the developer's own settings, or a PYTHONPATH with another `app` or `core` on it."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("MOONFIT_", "PYTHONPATH", "PYTHONHOME", "PROMETHEUS_"))
    }
    return inherited | {
        f"MOONFIT_{name.upper()}": _spelled(value) for name, value in settings.items()
    }


def _spelled(setting: object) -> str:
    """None leaves the default."""
    if isinstance(setting, list | tuple | set):
        return ",".join(map(str, setting))
    return "" if setting is None else str(setting)


def _address(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if found := LISTENING.search(log.read_text(errors="replace")):
            return found[1]
        time.sleep(0.02)
    raise Error("no_service", f"The service did not start:\n{log.read_text(errors='replace')}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
