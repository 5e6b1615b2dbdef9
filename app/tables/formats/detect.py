"""Which format a file is in. Text leaves here as UTF-8."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, lookup
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice

from app.errors import BadInput
from app.limits import Limits
from app.tables.formats.csv import read_delimited
from app.tables.formats.header import Hints
from app.tables.formats.json import read_json_file, read_json_lines
from app.tables.schema import Schema
from app.tables.sheet import Sheet
from app.tables.sizes import check_expanded

_SYNONYMS = {"x-sjis": "cp932", "windows-874": "cp874"}
_FOR_DOMAIN_NAMES = ("idna", "punycode")  # and far too slow for anything longer
_CHARSETS = ("cp1252", "cp1251", "cp949", "gb18030")
_BEYOND_ASCII = re.compile(rb"[A-Za-z]?[\x80-\xff][A-Za-z\x80-\xff]*")
_NOT_WESTERN = re.compile(rb"(?=.*[\xb1-\xff])[\x80-\xff]{2}.*")  # no Western word starts so
_JSON = re.compile(rb'\s*+(?:\[\s*+[\[{\]]|\{\s*+")')
# A whole value, and another.
_JSON_LINES = re.compile(rb"\s*+(?:\[.*\]|\{.*\})[ \t]*+[\r\n]\s*+[\[{]")
# Files that get sent by mistake, by their first bytes.
_NO_TABLES = {
    "an old .xls workbook, or has a password": rb"\xd0\xcf\x11\xe0",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|<svg"
    rb"|\0{3}.ftyp(?:hei|mif|avif)",
    "a PDF document": rb"%PDF-",
    "a web page or XML": rb"(?i:<!doctype|<html|<\?xml)",
    "in Arrow's Feather format": rb"ARROW1|FEA1",
    "a database": rb"SQLite format",
    "compressed, but not by gzip": rb"BZh91AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!",
}
_NO_TABLE = re.compile(b"|".join(b"(%b)" % start for start in _NO_TABLES.values()), re.DOTALL)


def read_file(
    data: bytes,
    media_type: str,
    charset: str | None,
    filename: str | None,
    wanted: Sequence[str],
    limits: Limits,
    *,
    sheet: str | int | None = None,
    header: bool | None = None,
    schema: Schema | None = None,
    verbatim: bool = False,
) -> Sheet:
    """Read a table whose header names `wanted`. What the bytes show outweighs any label.

    Give a model's `schema` where each row is to get its answer: any row that may be data is kept.
    With `verbatim`, numbers keep their spelling, to be repeated in a reply.
    """
    hints = Hints(tuple(wanted), sheet, header, schema, verbatim)
    label = f"{media_type} {(filename or '').rpartition('.')[2]}".lower()
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or "parquet" in label):
        check_expanded(len(data), limits)
        from app.tables.formats.parquet import read_parquet

        return read_parquet(data, limits)
    if data.startswith(b"PK\x03\x04"):
        check_expanded(len(data), limits)
        from app.tables.formats.excel import read_excel

        return read_excel(data, hints, limits)
    if start := _NO_TABLE.match(data):
        raise _no_table(next(compress(_NO_TABLES, start.groups())))

    data = to_utf8(data, charset)
    if not data or data.isspace():
        raise BadInput("no_rows", "The file is empty: it has no header, and 0 rows.")
    if b"\0" in data[:64].partition(b"\n")[0].rstrip(b"\0\r"):
        raise _no_table("not text, unless it is UTF-16 and needs its charset in the Content-Type")
    if _JSON.match(data) and not _JSON_LINES.match(data):
        return read_json_file(data, limits)
    if _JSON.match(data) or "json" in label:
        return read_json_lines(data, limits)
    return read_delimited(data, hints, limits)


def _no_table(what: str) -> BadInput:
    detail = f"The file is {what}. Send a table as CSV, .xlsx, Parquet or JSON."
    return BadInput("unreadable_file", detail)


def to_utf8(data: bytes, charset: str | None) -> bytes:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        charset = "utf-16"
    for each in [_SYNONYMS.get(charset, charset)] if charset else _likely_charsets(data):
        with suppress(LookupError, ValueError):
            if lookup(each).name not in _FOR_DOMAIN_NAMES:
                return data.decode(each).encode().removeprefix(BOM_UTF8)
    raise BadInput(
        "unreadable_file",
        f"The file is not text in {(charset or 'UTF-8 or Windows-1252')[:40]}, nor Parquet or "
        ".xlsx. If it is text, name its true charset in the Content-Type.",
    )


def _likely_charsets(data: bytes) -> Iterator[str]:
    yield "utf-8"
    # Shown a whole table, the detector drowns in its digits, and takes accents for Cyrillic.
    words = [match[0] for match in islice(_BEYOND_ASCII.finditer(data), 1000)]
    foreign = [word for word in words if _NOT_WESTERN.fullmatch(word)]
    if 2 * len(foreign) > len(words):
        import chardet

        sample = b" ".join(dict.fromkeys(foreign))
        yield chardet.detect(sample, include_encodings=_CHARSETS)["encoding"] or "cp1252"
    yield "cp1252"
