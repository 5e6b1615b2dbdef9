"""Addresses that hold behind a proxy, which may have ended TLS and taken a prefix off the path."""

import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from app.settings import ROOT_PATH


def prefix(request: Request) -> str:
    """What stands before the service's paths, as its client sees them."""
    forwarded = request.headers.get("x-forwarded-prefix", "")
    found: str = (
        request.app.state.service.settings.root_path
        or request.scope.get("root_path")
        or (forwarded if re.fullmatch(ROOT_PATH, forwarded) else "")
    )
    return found.rstrip("/")


def without_final_slash(request: Request) -> Response:
    """Starlette's own redirect would name the scheme and host that the proxy used."""
    name = request.scope["raw_path"].split(b"/")[-2].decode()
    query = request.scope["query_string"].decode(errors="replace")
    return RedirectResponse(f"../{name}?{query}" if query else f"../{name}")
