"""Receiving a body: within its limit, within its time, and out of memory's way if it is large."""

import asyncio
import tempfile
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from typing import IO
from urllib.parse import parse_qsl

from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.types import Scope

from app.errors import BadInput, Stalled, TooLarge, Unavailable
from app.handlers.payload import MAX_OPTION_ITEMS, Payload
from app.handlers.tensors import HEADER_LENGTH
from app.limits import MIB
from app.settings import Settings

IN_MEMORY_BYTES = MIB
SLOWEST_BYTES_PER_SECOND = 1000
GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS
GZIP_MAGIC = b"\x1f\x8b"


class BodyHeaders:
    """What a request's head says of its body."""

    HEADERS = ("Content-Type", "Content-Encoding", HEADER_LENGTH)  # all that it reads

    def __init__(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        encoding = headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip", "deflate"):
            raise BadInput("unsupported_encoding", "The Content-Encoding must be gzip or deflate.")
        self.media_type, self.charset = _content_type(headers.get("content-type", ""))
        self.is_form = self.media_type == "multipart/form-data"
        self.is_deflated = encoding == "deflate"
        query = scope["query_string"].decode(errors="replace")
        self.pairs = parse_qsl(query, keep_blank_values=True)
        self._query, self._json_length = _grouped(self.pairs), headers.get(HEADER_LENGTH)

    def payload(self, body: bytes | IO[bytes]) -> Payload:
        return Payload(body, self.media_type, self.charset, None, self._query, self._json_length)

    def plain_payload(self, body: bytes) -> Payload | None:
        """The payload, unless the body must first be unzipped or taken out of a form."""
        is_wrapped = self.is_form or self.is_deflated or body.startswith(GZIP_MAGIC)
        return None if is_wrapped else self.payload(body)


async def receive(request: Request, settings: Settings, limit_name: str) -> Payload:
    """The request as a payload, which the caller closes. `limit_name` is a setting."""
    limit = _Limit(limit_name, getattr(settings, limit_name))
    limit.check(int(request.headers.get("content-length", 0)))
    body_headers = BodyHeaders(request.scope)
    chunks = _unzipped(
        _arriving(request, settings.body_timeout, limit), limit, body_headers.is_deflated
    )
    try:
        if body_headers.is_form:
            return await _upload(request, chunks, body_headers.pairs, limit)
        return body_headers.payload(await _gather(chunks))
    except OSError as error:
        detail = f"The body cannot be kept in the temporary folder (TMPDIR): {error.strerror}."
        raise Unavailable("no_room_for_body", detail) from error


async def while_connected[Result](request: Request, work: Awaitable[Result]) -> Result:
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


async def _arriving(request: Request, patience: float, limit: _Limit) -> AsyncIterator[bytes]:
    """A body's chunks as they arrive. A client may pause, but not for long, and not drip."""
    started, size, chunks = time.monotonic(), 0, request.stream()
    while True:
        behind = time.monotonic() - started - size / SLOWEST_BYTES_PER_SECOND
        try:
            async with asyncio.timeout(patience - max(0, behind)):
                chunk = await anext(chunks, None)
        except TimeoutError:
            detail = f"The body stalled for {patience:g} s (body_timeout). Send it again."
            raise Stalled("body_stalled", detail) from None
        if chunk is None:
            return
        limit.check(size := size + len(chunk))
        yield chunk


async def _unzipped(
    chunks: AsyncIterator[bytes], limit: _Limit, deflated: bool = False
) -> AsyncGenerator[bytes]:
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
    chunks: AsyncGenerator[bytes],
    pairs: list[tuple[str, str]],
    limit: _Limit,
) -> Payload:
    """A form's one file is the body, and its other fields count as the query."""
    try:
        form = await _FormParser(
            request.headers, chunks, max_files=1, max_fields=MAX_OPTION_ITEMS
        ).parse()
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
    media_type, charset = _content_type(files[0].content_type or "")
    return Payload(body, media_type, charset, name, _grouped(pairs))


def _content_type(header: str) -> tuple[str, str | None]:
    media_type, parameters = parse_options_header(header)
    charset = parameters.get(b"charset", b"").decode("latin-1").lower()
    return media_type.decode("latin-1").lower(), charset or None


def _grouped(pairs: list[tuple[str, str]]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: given[0] if len(given) == 1 else given for key, given in values.items()}
