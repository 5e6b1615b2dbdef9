"""Receiving a body: within its limit, within its time, and out of memory's way if it is large."""

import asyncio
import tempfile
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from functools import lru_cache
from typing import IO, TypeVar
from urllib.parse import parse_qsl

from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from app.api.connection import ARRIVED
from app.errors import BadInput, Stalled, TooLarge, Unavailable
from app.limits import MIB
from app.settings import Settings
from app.work.payload import Payload

Result = TypeVar("Result")

IN_MEMORY_BYTES = MIB
SLOWEST_BYTES_PER_SECOND = 1000
GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS
GZIP_MAGIC = b"\x1f\x8b"


async def receive(request: Request, settings: Settings, limit_name: str) -> Payload:
    """The request as a payload, which the caller closes. `limit_name` is a setting."""
    headers = dict(request.scope["headers"])
    limit = _Limit(limit_name, getattr(settings, limit_name))
    limit.check(int(headers.get(b"content-length", 0)))
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding not in (b"identity", b"gzip", b"x-gzip", b"deflate"):
        raise BadInput("unsupported_encoding", "The Content-Encoding must be gzip or deflate.")
    media_type, charset = _content_type(headers.get(b"content-type", b""))
    query = request.scope["query_string"]
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if query else []
    is_form, is_deflated = media_type == "multipart/form-data", encoding == b"deflate"
    arrival = _Arrival(request, settings.body_timeout, limit)
    first = await arrival.next()
    if arrival.is_complete and not (is_form or is_deflated or first.startswith(GZIP_MAGIC)):
        return Payload(first, media_type, charset, None, _grouped(pairs))  # most predictions
    chunks = _unzipped(arrival.chunks(first), limit, is_deflated)
    try:
        if is_form:
            return await _upload(request, chunks, pairs, limit)
        return Payload(await _gather(chunks), media_type, charset, None, _grouped(pairs))
    except OSError as error:
        detail = f"The body cannot be kept in the temporary folder (TMPDIR): {error.strerror}."
        raise Unavailable("no_room_for_body", detail) from error


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the client, whose body has been read, goes away."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


class _Limit:
    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size

    def check(self, size: int) -> None:
        if size > self._size:
            raise TooLarge(
                "body_too_large",
                f"The body, unzipped, is past the limit of {self._size:,} bytes. Send fewer rows, "
                f"or raise {self._name} (MOONFIT_{self._name.upper()}).",
            )


class _Arrival:
    """A body's chunks as they arrive. A client may pause, but not for long, and not drip."""

    def __init__(self, request: Request, patience: float, limit: _Limit) -> None:
        self._request, self._patience, self._limit = request, patience, limit
        self._started, self._size = time.monotonic(), 0
        self.is_complete = False

    async def next(self) -> bytes:
        request = self._request
        message = await (request.receive() if ARRIVED in request.scope else self._in_time())
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk: bytes = message.get("body", b"")
        self._size += len(chunk)
        self._limit.check(self._size)
        self.is_complete = not message.get("more_body")
        return chunk

    async def chunks(self, first: bytes) -> AsyncIterator[bytes]:
        yield first
        while not self.is_complete:
            yield await self.next()

    async def _in_time(self) -> Message:
        behind = time.monotonic() - self._started - self._size / SLOWEST_BYTES_PER_SECOND
        try:
            async with asyncio.timeout(self._patience - max(0, behind)):
                return await self._request.receive()
        except TimeoutError:
            detail = f"The body stalled for {self._patience:g} s (body_timeout). Send it again."
            raise Stalled("body_stalled", detail) from None


async def _unzipped(
    chunks: AsyncIterator[bytes], limit: _Limit, deflated: bool = False
) -> AsyncGenerator[bytes, None]:
    """Pass on the chunks, unzipped if need be. No table starts as gzip does."""
    pending = b""
    async for chunk in chunks:
        if len(pending := pending + chunk) >= len(GZIP_MAGIC):
            break
    if not (deflated or pending.startswith(GZIP_MAGIC)):
        yield pending
        async for chunk in chunks:
            yield chunk
        return
    size, unzipper = 0, zlib.decompressobj(GZIP_OR_DEFLATE)
    try:
        while pending or (pending := await anext(chunks, b"")) or not unzipper.eof:
            if unzipper.eof:  # a gzip file may have several members
                unzipper = zlib.decompressobj(GZIP_OR_DEFLATE)
            piece = await asyncio.to_thread(unzipper.decompress, pending, MIB)
            if not (piece or pending):
                raise zlib.error
            pending = unzipper.unconsumed_tail or unzipper.unused_data
            limit.check(size := size + len(piece))
            yield piece
    except zlib.error:
        raise BadInput("invalid_gzip", "The gzip data is damaged or cut short.") from None


async def _gather(chunks: AsyncIterator[bytes]) -> bytes | IO[bytes]:
    head, size = [], 0
    async for chunk in chunks:
        head.append(chunk)
        if (size := size + len(chunk)) > IN_MEMORY_BYTES:
            break
    else:
        return b"".join(head)
    file = tempfile.TemporaryFile()  # noqa: SIM115 - it has no name, so a crash leaves nothing
    await asyncio.to_thread(file.writelines, head)
    async for chunk in chunks:
        await asyncio.to_thread(file.write, chunk)
    file.flush()
    return file


class _FormParser(MultiPartParser):
    """Fields stay in memory, so it bounds all of them together."""

    _field_bytes = 0

    def on_part_end(self) -> None:
        self._field_bytes += len(self._current_part.data) + len(self._current_part.field_name)
        if self._field_bytes > IN_MEMORY_BYTES:
            raise MultiPartException(f"Its fields are past the limit of {IN_MEMORY_BYTES:,} bytes.")
        super().on_part_end()


async def _upload(
    request: Request,
    chunks: AsyncGenerator[bytes, None],
    pairs: list[tuple[str, str]],
    limit: _Limit,
) -> Payload:
    """A form's one file is the body, and its other fields count as the query."""
    try:
        form = await _FormParser(request.headers, chunks, max_files=1).parse()
    except MultiPartException as error:
        raise BadInput("invalid_form", f"The form cannot be read: {error.message}") from None
    files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
    if not files:
        raise BadInput("missing_file", "The form has no file. With curl, use `-F file=@FILE`.")
    pairs += [(key, value) for key, value in form.multi_items() if isinstance(value, str) and value]

    async def contents() -> AsyncIterator[bytes]:
        while chunk := await files[0].read(MIB):
            yield chunk

    try:
        body = await _gather(_unzipped(contents(), limit))
    finally:
        await form.close()
    name = (files[0].filename or "").removesuffix(".gz") or "upload"
    media_type, charset = _content_type((files[0].content_type or "").encode())
    return Payload(body, media_type, charset, name, _grouped(pairs))


@lru_cache(64)
def _content_type(header: bytes) -> tuple[str, str | None]:
    media_type, parameters = parse_options_header(header)
    charset = parameters.get(b"charset", b"").decode("latin-1").lower()
    return media_type.decode("latin-1").lower(), charset or None


def _grouped(pairs: list[tuple[str, str]]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: given[0] if len(given) == 1 else given for key, given in values.items()}
