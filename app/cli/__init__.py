"""The `moonfit` commands, and how they fail: in one line, with a status that is not zero."""

import io
import os
import signal
import sys
from typing import NoReturn

import typer

from app.cli.commands import cli
from app.cli.terminal import tell
from app.errors import Problem


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may not fit the locale
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `timeout` and `kill` cancel too
    try:
        sys.exit(cli(sys.argv[1:] or ["--help"], "moonfit", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        _fail("Nothing was done.")
    except Problem as problem:
        _fail(str(problem))
    except OSError as error:
        # Whatever could not be written would fail again, and loudly, on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.")


def _fail(reason: str, status: int = 1) -> NoReturn:
    tell(f"moonfit: {reason}")
    sys.exit(status)
