"""Which format a file is in. Text leaves here as UTF-8."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from charset_normalizer import from_bytes

from app.errors import BadInput
from app.limits import Limits
from app.tables.formats.delimited import read_delimited
from app.tables.formats.json_rows import read_json_array, read_json_lines
from app.tables.sheet import Sheet, no_rows

_SYNONYMS = {
    "utf-8-sig": "utf-8",
    "windows-31j": "cp932",
    "x-sjis": "cp932",
    "windows-874": "cp874",
}
_JSON_ARRAY = re.compile(rb"\s*+\[\s*+[\[{\]]")
_JSON_RECORD = re.compile(rb'\s*+\{\s*+"')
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

    data = to_utf8(data, charset)
    if _JSON_ARRAY.match(data):
        return read_json_array(data, limits)
    if _JSON_RECORD.match(data) or "json" in label:
        return read_json_lines(data, limits)
    return read_delimited(data, wanted, limits)


def to_utf8(data: bytes, charset: str | None) -> bytes:
    charsets = [_SYNONYMS.get(charset, charset)] if charset else ["utf-8", "windows-1252"]
    # With nothing sampled, a charset is chosen for decoding every byte, not by how the text looks.
    text = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=["utf-16", *charsets], preemptive_behaviour=False
    ).best()
    if text is None:
        raise BadInput(
            "unreadable_file",
            f"The file is not text in {' or '.join(charsets)[:40]}, nor Parquet or .xlsx. If it is "
            "text, name its true charset in the Content-Type.",
        )
    return text.output()
