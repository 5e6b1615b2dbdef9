"""Which format a file is in, and which encoding if it is text."""

import io
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from app.errors import BadInput
from app.limits import Limits
from app.tables.formats.delimited import read_delimited
from app.tables.formats.json_rows import read_json_array, read_json_lines
from app.tables.sheet import Sheet, no_rows

# Any text that can be read in an earlier one of these was written in it.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_JSON_ARRAY = re.compile(r"\s*+\[\s*+[\[{\]]")
_JSON_RECORD = re.compile(r'\s*+\{\s*+"')
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_file(
    data: bytes,
    media_type: str,
    charset: str | None,
    filename: str | None,
    wanted: Sequence[str],
    limits: Limits,
) -> Sheet:
    """Read a table whose header names `wanted`. What the bytes show outweighs any label."""
    if not data:
        raise no_rows()
    label = f"{media_type} {PurePosixPath(filename or '').suffix}".lower()
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or "parquet" in label):
        from app.tables.formats.parquet import read_parquet

        return read_parquet(data, limits)
    if data.startswith(b"PK\x03\x04"):
        from app.tables.formats.excel import read_excel

        return read_excel(data, wanted, limits)
    if data.startswith(_OLD_EXCEL):
        raise BadInput(
            "unreadable_file",
            "The file is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV.",
        )

    encoding = _encoding(data, charset)
    start = data[:1024].decode(encoding, "ignore")
    if _JSON_ARRAY.match(start):
        return read_json_array(to_utf8(data, charset), limits)
    if _JSON_RECORD.match(start) or "json" in label:
        return read_json_lines(io.TextIOWrapper(io.BytesIO(data), encoding), limits)
    return read_delimited(data, encoding, wanted, limits)


def to_utf8(data: bytes, charset: str | None) -> bytes:
    return data.decode(_encoding(data, charset)).encode(errors="replace")


def _encoding(data: bytes, charset: str | None) -> str:
    from charset_normalizer import from_bytes

    # The choice is among encodings that decode every byte, not by how the text looks.
    matches = from_bytes(
        data,
        steps=1,
        chunk_size=16,
        threshold=float("inf"),
        cp_isolation=[charset] if charset else _ENCODINGS,
        preemptive_behaviour=False,
    )
    possible = [name for match in matches for name in match.could_be_from_charset]
    if not possible:
        raise BadInput(
            "unreadable_file",
            f"The file is not text in {(charset or 'UTF-8, UTF-16 or Windows-1252')[:40]}, nor "
            "Parquet or .xlsx. Save it as UTF-8, or name its true charset in the Content-Type.",
        )
    encoding = next((name for name in _ENCODINGS if name in possible), possible[0])
    return "utf_8_sig" if encoding == "utf_8" else encoding
