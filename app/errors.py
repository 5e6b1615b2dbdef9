"""The ways a request can fail, each with its HTTP status."""

import logging
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar


@dataclass(eq=False)
class Problem(Exception):
    """`detail` is a sentence that names the cause and what to do; the rest is for programs."""

    code: str
    detail: str
    row: int | None = None
    column: str | None = None
    choices: list[dict[str, Any]] | None = None  # options, any one of which settles a doubt

    status: ClassVar[int] = 500
    headers: ClassVar[dict[str, str]] = {}

    def __str__(self) -> str:
        return self.detail

    def __reduce__(self) -> tuple[type[Problem], tuple[object, ...]]:
        # Exceptions pickle only their positional arguments, and these cross processes.
        return type(self), (self.code, self.detail, self.row, self.column, self.choices)

    def to_json(self) -> dict[str, Any]:
        extras = {"row": self.row, "column": self.column, "choices": self.choices}
        return problem_json(self.status, self.code, self.detail, **extras)


def problem_json(status: int, code: str, detail: str, **extras: object) -> dict[str, Any]:
    """The problem details of RFC 9457."""
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    return body | {key: value for key, value in extras.items() if value is not None}


class Unauthorized(Problem):
    status = 401
    headers: ClassVar[dict[str, str]] = {"WWW-Authenticate": "Bearer"}


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Stalled(Problem):
    status = 408
    headers: ClassVar[dict[str, str]] = {"Connection": "close"}


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class BadInput(Problem):
    status = 422


class Busy(Problem):
    status = 429
    headers: ClassVar[dict[str, str]] = {"Retry-After": "5"}


class Unavailable(Problem):
    """The request was sound, but the store, a worker or the cluster failed it."""

    status = 503


def fault(error: BaseException, request_id: str | None = None) -> Problem:
    """Log an error of moonfit's own making, and give what a client may be told of it."""
    logging.getLogger(__name__).error("A fault", exc_info=error, extra={"request_id": request_id})
    return Problem("internal_error", "This failed on a fault in moonfit; its log has the cause.")


def missing_extra(extra: str, purpose: str) -> str:
    return (
        f"{purpose} needs moonfit's `{extra}` extra. In a checkout, run `uv sync --extra {extra}` "
        f"or `pip install '.[{extra}]'`, or build the image with `--build-arg EXTRA={extra}`."
    )
