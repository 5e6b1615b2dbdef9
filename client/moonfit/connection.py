"""Calling the service: repeating what is safe to repeat, and naming each way that it can fail."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from itertools import count
from typing import IO, Any, NamedTuple

import httpx

from moonfit.cells import cell
from moonfit.errors import Error

JSON = "application/json"
CONNECT_SECONDS = 10
LONGEST_QUERY = 4000  # proxies refuse more, so longer options go in the body
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 30.0
# After these the service has done nothing, so any request may be sent again.
NOT_CONNECTED, BUSY = (httpx.ConnectError, httpx.ConnectTimeout), 429
# After these it may have done the work.
CUT_OFF, UNAVAILABLE = (httpx.NetworkError, httpx.RemoteProtocolError), (502, 503, 504)


class Body(NamedTuple):
    content: bytes | IO[bytes] = b""
    media_type: str = "application/octet-stream"  # the service tells a file's format from its bytes


class Call(NamedTuple):
    method: str
    path: str
    options: Mapping[str, Any] = {}
    body: Body = Body()
    accept: str = JSON
    repeatable: bool = True  # whether doing it twice is the same as doing it once


class Connection:
    def __init__(self, url: str, key: str, timeout: float | None, retries: int) -> None:
        if not key.isprintable():
            raise Error("invalid_key", "The key (MOONFIT_API_KEY) holds a control character.")
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
            self._http = httpx.Client(
                base_url=base,
                headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
                timeout=httpx.Timeout(timeout, connect=timeout or CONNECT_SECONDS),
                # A transport of its own keeps the environment's proxies away from this machine.
                transport=httpx.HTTPTransport() if _is_local(base.host) else None,
            )
        except (httpx.InvalidURL, ValueError, ImportError) as error:
            detail = f"The URL, or the proxy for it, cannot be used: {error}"
            raise Error("invalid_url", detail) from None
        if (base.port or 0) not in range(2**16):  # the system would wrap it round to another port
            raise Error("invalid_url", f"The URL cannot be used: there is no port {base.port}.")
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._retries = retries

    def close(self) -> None:
        self._http.close()

    def read(self, call: Call) -> bytes:
        with self._failures(), closing(self._send(call, stream=False)) as response:
            return response.content

    def json(self, call: Call) -> Any:
        return json.loads(self.read(call))

    @contextmanager
    def stream(self, call: Call) -> Iterator[httpx.Response]:
        """A successful response, whose body is still to be read."""
        with self._failures(), closing(self._send(call, stream=True)) as response:
            yield response

    def _send(self, call: Call, stream: bool) -> httpx.Response:
        passing_errors = NOT_CONNECTED + (CUT_OFF if call.repeatable else ())
        passing_statuses = (BUSY, *(UNAVAILABLE if call.repeatable else ()))
        for attempt in count():
            pause, is_last = FIRST_PAUSE * 2**attempt, attempt >= self._retries
            try:
                response = self._http.send(self._request(call), stream=stream)
            except passing_errors:
                if is_last:
                    raise
            else:
                if is_last or response.status_code not in passing_statuses:
                    break
                response.close()
                asked = response.headers.get("Retry-After", "")
                pause = int(asked) if asked.isdecimal() else pause
            time.sleep(min(pause, LONGEST_PAUSE))
        # A proxy's login page, say, must not pass for a result.
        is_expected = response.headers.get("Content-Type", "").startswith(call.accept)
        if response.status_code == 204 or (response.is_success and is_expected):
            return response
        raise self._refusal(response)

    def _request(self, call: Call) -> httpx.Request:
        content, media_type = call.body
        if not isinstance(content, bytes):
            content.seek(0)
        build = partial(self._http.build_request, call.method, call.path)
        query, headers = _query(call.options), {"Accept": call.accept}
        if content and len(str(httpx.QueryParams(query))) > LONGEST_QUERY:
            if media_type != JSON or not isinstance(content, bytes):
                return build(
                    headers=headers, data=query, files={"file": ("rows", content, media_type)}
                )
            options = json.dumps(cell(call.options))
            query, content = {}, b"%s,%s" % (options[:-1].encode(), content[1:])
        return build(params=query, headers=headers | {"Content-Type": media_type}, content=content)

    def _refusal(self, response: httpx.Response) -> Error:
        response.read()
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            error = Error.of(response.json())
            if error.status == 401:
                error.detail = f"{self.url} needs its key. Set MOONFIT_API_KEY to that key."
            if error.code != "unknown_route":
                return error
        return Error(
            "unexpected_reply",
            f"{self.url} answered {response.status_code} {response.reason_phrase} for "
            f"{response.url.path}, and not as this version of moonfit does. Check the URL.",
        )

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except NOT_CONNECTED as error:
            raise Error(
                "no_service",
                f"No service answers at {self.url} ({error}). "
                "Start one with `moonfit serve`, or check the URL.",
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Error("request_failed", f"The request to {self.url} failed: {error}") from error


def _query(options: Mapping[str, Any]) -> dict[str, Any]:
    """A list repeats its key, an object is JSON text, and None leaves the option out."""
    given = {key: cell(value) for key, value in options.items() if value is not None}
    return {key: json.dumps(v) if isinstance(v, dict) else v for key, v in given.items()}


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
