"""Long replies wait in nameless files, so that a slow reader holds no worker and little memory."""

import tempfile
import threading
from collections.abc import Mapping
from contextlib import closing

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app.errors import Busy, TooLarge, Unavailable

CHUNK_BYTES = 2**18


class Spool:
    """The room that one server process has for all such files."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self._used, self._lock = max_bytes, 0, threading.Lock()

    def take(self, size: int) -> bool:
        """Take room, or with a negative size give it back. Tell whether there was enough."""
        with self._lock:
            if fits := self._used + size <= self.max_bytes:
                self._used += size
            return fits


class SpooledBody:
    """A worker's thread writes it while the event loop may close it, and so it has a lock."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._lock, self.size = spool, threading.Lock(), 0
        self._file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115

    def write(self, chunk: bytes) -> None:
        limit = f"{self._spool.max_bytes:,} bytes (MOONFIT_MAX_REPLY_BYTES)"
        with self._lock:
            if self._file.closed:
                raise EOFError
            if self.size + len(chunk) > self._spool.max_bytes:
                detail = f"The reply is past the limit of {limit}. Send fewer rows at a time."
                raise TooLarge("reply_too_large", detail)
            if not self._spool.take(len(chunk)):
                detail = f"Replies that are still unread fill the limit of {limit}. Try again."
                raise Busy("replies_busy", detail)
            self.size += len(chunk)
            try:
                self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                detail = (
                    f"The reply cannot be kept in the temporary folder (TMPDIR): {error.strerror}."
                )
                raise Unavailable("no_room_for_reply", detail) from error

    def response(self, headers: Mapping[str, str] | None, media_type: str) -> StreamingResponse:
        """A response that closes this body once it is sent, or its client has left."""
        self._file.seek(0)
        return _Response(self, {**(headers or {}), "Content-Length": str(self.size)}, media_type)

    def read(self) -> bytes:
        with self._lock:
            return b"" if self._file.closed else self._file.read(CHUNK_BYTES)

    def close(self) -> None:
        with self._lock:
            if not self._file.closed:
                self._spool.take(-self.size)
                self._file.close()


class _Response(StreamingResponse):
    def __init__(self, body: SpooledBody, headers: Mapping[str, str], media_type: str) -> None:
        super().__init__(iter(body.read, b""), 200, headers, media_type)
        self._body = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._body):
            await super().__call__(scope, receive, send)
