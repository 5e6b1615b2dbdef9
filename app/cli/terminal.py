"""What the commands share: a client that speaks to the terminal, and where results go.

The client is imported only when it is needed, so that `--help` is quick.
"""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import typer
from typer import TyperException as Failure

from app.cli.arguments import HELD_BACK

if TYPE_CHECKING:
    from moonfit import Client, Report

STANDARD_STREAM = Path("-")


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    """A client whose warnings go to standard error, and whose errors end the command."""
    import moonfit

    try:
        with warnings.catch_warnings(), moonfit.Client(url) as client:
            warnings.simplefilter("always", moonfit.ServiceWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            yield client
    except moonfit.Error as error:
        raise Failure(error.detail) from None


def source(file: Path) -> Path | IO[bytes]:
    return sys.stdin.buffer if file == STANDARD_STREAM else file


def show(reply: object, as_json: bool, lines: Iterable[str] | None = None) -> None:
    """Write a result: as JSON, or as these lines, or as it prints itself."""
    if as_json:
        typer.echo(json.dumps(reply, indent=2))
    elif lines is None:
        typer.echo(reply)
    else:
        _write(lines)


def announce(report: Report, as_json: bool) -> None:
    """Write a new version's report, and tell by the exit status if it was held back."""
    show(report, as_json)
    if any(each["code"] == "not_promoted" for each in report["warnings"]):
        raise typer.Exit(HELD_BACK)


def tell(message: str) -> None:
    """Write one line that is no result, and so stays out of a pipe."""
    _write([message], err=True)


def save(pieces: Iterable[bytes], path: Path) -> None:
    """Write a file, or standard output. Only a terminal gets anything but these very bytes."""
    if path != STANDARD_STREAM:
        _save_whole(pieces, path)
    elif sys.stdout.isatty():
        _write(b"".join(pieces).decode().splitlines())
    else:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()


def _write(lines: Iterable[str], err: bool = False) -> None:
    from moonfit.text import harmless

    for line in lines:
        typer.echo(harmless(line), err=err)


def _save_whole(pieces: Iterable[bytes], path: Path) -> None:
    file = path.open("wb")
    try:
        with file:
            file.writelines(pieces)
    except BaseException:
        if path.is_file() and not path.is_symlink():  # half a file is worse than none
            path.unlink()
        raise
