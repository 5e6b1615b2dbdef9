"""Who gets in."""

import hmac
import logging
import os
import re
import secrets
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from platformdirs import user_data_dir
from starlette.types import Scope

from app.api.connections import KNOWN
from app.api.socket_owner import Address, owner, owners_are_known
from app.errors import Forbidden, Unauthorized
from app.settings import Settings
from app.store.folder import Folder

log = logging.getLogger(__name__)

PUBLIC = "moonfit.public"
KEY_FILE = "api-key"
OPEN_PATH = re.compile(r"/|/(v2/)?health(/.*)?|/docs(/.*)?|/openapi\.json|/static(-docs)?/.*")
PREDICT_PATH = re.compile(r"/predict|/v2(/.*)?")
LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"via", b"x-real-ip")


class Access:
    generated_key: str | None = None

    def __init__(self, settings: Settings) -> None:
        self._enabled = settings.auth == "on"
        self._trusts_owner = settings.api_key is None
        self._predict_key = (
            settings.predict_key and settings.predict_key.get_secret_value().encode()
        )
        self._predict_key_is_public = bool(settings.cors_origins)  # a page shows it to anyone
        if settings.api_key:
            self._key = settings.api_key.get_secret_value().encode()
            self._where = "the MOONFIT_API_KEY that the service was started with"
        elif self._enabled:
            self._key = _generated_key(settings.store)
            self.generated_key = self._key.decode()
            self._where = (
                f"in the file `{KEY_FILE}` whose path the service logs at start-up; "
                "or start the service with MOONFIT_API_KEY set"
            )

    def check(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> None:
        """A request that shows a key has that key's rights and no more, wherever it is from.

        One that shows a public key is marked as `PUBLIC` in its scope.
        """
        if not self._enabled:
            return
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if not given and self._trusts_owner and _is_direct(scope, headers) and _is_owners(scope):
            return
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if (given and hmac.compare_digest(given, self._key)) or OPEN_PATH.fullmatch(path):
            return
        if not (self._predict_key and hmac.compare_digest(given, self._predict_key)):
            raise Unauthorized(
                "wrong_key" if given else "missing_key",
                f"Send `Authorization: Bearer KEY` with the service's key. It is {self._where}.",
            )
        if not PREDICT_PATH.fullmatch(path):
            raise Forbidden("predict_only", "This key can only predict. Use the main key.")
        scope[PUBLIC] = self._predict_key_is_public


def _is_direct(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """Neither through a proxy, which may run as the same user, nor at some other site's bidding."""
    if scope["http_version"] == "1.0":  # the one mark that a bare `proxy_pass` of nginx leaves
        return False
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    if not LOOPBACK_HOST.fullmatch(host) or (origin and origin.partition(b"://")[2] != host):
        return False
    return not any(name.startswith(PROXY_HEADERS) for name in headers)


def _is_owners(scope: Scope) -> bool:
    """Whether the connection is over loopback and, where the system tells, the service's user's."""
    known: dict[str, bool] = scope.get(KNOWN, {})
    if "is_owners" not in known:
        client, server = _address(scope.get("client")), _address(scope.get("server"))
        is_owners = bool(client and client.is_loopback)
        if is_owners and server and owners_are_known():  # a test's transport has no socket
            is_owners = owner(scope["client"], scope["server"]) == os.geteuid()
        known["is_owners"] = is_owners
    return known["is_owners"]


def _address(end: Address | None) -> IPv4Address | IPv6Address | None:
    try:
        return end and ip_address(end[0].removeprefix("::ffff:"))
    except ValueError:
        return None


def _generated_key(store: str) -> bytes:
    folder = Folder(Path(user_data_dir("moonfit") if "://" in store else store))
    new = secrets.token_urlsafe(32).encode() + b"\n"
    key = folder.update(KEY_FILE, lambda old: old if old and old.strip() else new).strip()
    log.info("Other users and machines need the key in %s", folder.root / KEY_FILE)
    return key
