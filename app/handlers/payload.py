"""A request's body and query, opened only as far as a task needs."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

import orjson
import simdjson
from pydantic import BaseModel, ValidationError

from app import tables
from app.errors import BadInput
from app.handlers.options import Options, TableOptions
from app.handlers.replies import BINARY
from app.limits import MIB, Limits
from app.tables.formats.json import CONTAINERS, invalid_json

# What clients send when told nothing: most libraries, curl, and a browser's fetch.
UNDECLARED = ("", "application/x-www-form-urlencoded", "text/plain")
ALIASES = {"X_train": "X", "y_train": "y"}
MAX_FIELDS = 64
MAX_OPTION_ITEMS, MAX_OPTION_BYTES = 100_000, 4 * MIB


@dataclass(slots=True)
class Payload:
    body: bytes | IO[bytes]  # a large body waits in a temporary file
    media_type: str = BINARY
    charset: str | None = None
    filename: str | None = None
    query: Mapping[str, str | list[str]] = field(default_factory=dict)
    json_length: str | None = None  # V2 may follow its JSON with binary tensors
    _fields: dict[str, Any] | None = field(default=None, init=False)

    @property
    def is_large(self) -> bool:
        return not isinstance(self.body, bytes)

    @property
    def is_json(self) -> bool:
        """Whether the body is a JSON request, as opposed to a file."""
        declared = self.media_type.endswith(("/json", "+json"))
        return self.filename is None and (declared or self.media_type in UNDECLARED)

    @property
    def has_rows(self) -> bool:
        return "X" in self.fields if self.is_json else self.body != b""

    def read(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        self.body.seek(0)
        return self.body.read()

    def with_body(self, body: bytes | IO[bytes]) -> Payload:
        """A copy with nothing parsed yet, which can therefore be pickled."""
        return replace(self, body=body)

    def forget(self) -> None:
        """Drop what was parsed, which takes several times the body's memory."""
        self._fields = None

    def close(self) -> None:
        self.forget()
        if not isinstance(self.body, bytes):
            self.body.close()

    @property
    def fields(self) -> dict[str, Any]:
        """The top level of a JSON body. Arrays and objects in it are not yet Python values."""
        if self._fields is None:
            self._fields = self._parse() if self.is_json else {}
        return self._fields

    def options[Chosen: Options](self, kind: type[Chosen]) -> Chosen:
        given = plain_options({k: v for k, v in self.fields.items() if k not in kind.cell_fields})
        for key, value in self.query.items():
            if given.setdefault(key, value) != value:
                raise BadInput(
                    "invalid_option", f"Give `{key}` in the query or the body, not both."
                )
        return validate(kind, given)

    def options_text(self, kind: type[Options]) -> bytes:
        """What `options` reads of the body, unchecked: the same text gives the same options."""
        given = self.fields.copy()
        for name in kind.cell_fields:
            given.pop(name, None)
        return orjson.dumps(given, lambda container: orjson.Fragment(container.mini))

    def sheet(
        self,
        options: TableOptions,
        wanted: Sequence[str],
        limits: Limits,
        schema: tables.Schema | None = None,
        verbatim: bool = False,
    ) -> tables.Sheet:
        """The table, whatever its format. The arguments are those of `tables.read_file`."""
        if not self.is_json:
            if options.columns:
                raise BadInput(
                    "invalid_option", "`columns` is for JSON arrays; a file has a header."
                )
            return tables.read_file(
                self.read(),
                self.media_type,
                self.charset,
                self.filename,
                wanted,
                limits,
                sheet=options.sheet,
                header=options.header,
                schema=schema,
                verbatim=verbatim,
            )
        if "X" not in (fields := self.fields):
            raise BadInput("missing_rows", 'The body has no rows. Give them as "X": [...].')
        source = self.body if isinstance(self.body, bytes) else b""
        return tables.read_json(fields["X"], options.columns, limits, source)

    def labels(self) -> list[Any] | None:
        labels = self.fields.get("y")
        if not isinstance(labels, simdjson.Array | None):
            raise BadInput("invalid_option", "`y` must be a list, with one label for each row.")
        return None if labels is None else plain_cells(labels)

    def _parse(self) -> dict[str, Any]:
        advice = ""
        if self.media_type in UNDECLARED:
            advice = " To send a file, use `--data-binary @FILE -H 'Content-Type: text/csv'`."
        data = self.read() or b"{}"
        if self.charset not in (None, "utf-8") or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            data = tables.to_utf8(data, self.charset)
        document = parse_json(data, advice)
        if isinstance(document, simdjson.Array) or (self.query and _is_columns(document)):
            return {"X": document}
        fields = members(document)
        if not fields.keys().isdisjoint(ALIASES):
            fields = {ALIASES.get(key, key): value for key, value in fields.items()}
        if len(fields) < len(document):
            raise BadInput("invalid_option", "The body gives a field twice, or by both its names.")
        return fields


def _is_columns(document: Any) -> bool:
    """Whether a body is a bare table, as an object with a list for each column."""
    if not isinstance(document, simdjson.Object) or "X" in document or "X_train" in document:
        return False
    return len(document) > 0 and all(isinstance(document.get(k), CONTAINERS) for k in document)


def parse_json(data: bytes, advice: str = "") -> Any:
    try:
        return simdjson.Parser().parse(data)
    except (ValueError, RuntimeError) as error:
        raise invalid_json("The body", data, error, advice) from None


def members(document: Any) -> dict[str, Any]:
    """An object's members, their values left unparsed."""
    if not isinstance(document, simdjson.Object) or len(document) > MAX_FIELDS:
        raise BadInput("invalid_json", "Expected a JSON object with the fields that /docs lists.")
    try:
        return {key: document[key] for key in document}
    except KeyError:  # the parser cannot look up a key with a NUL in it
        raise BadInput("invalid_json", "A field's name holds a NUL character.") from None


def _plain(value: Any) -> Any:
    # Not simdjson's own conversion, which overruns its buffer on an array of over 2**24 items.
    return orjson.loads(value.mini) if isinstance(value, CONTAINERS) else value


def plain_cells(cells: Iterable[Any]) -> list[Any]:
    """Lists and objects among them, which will be refused, are not built: one stands for all."""
    nested: list[Any] = []
    return [nested if isinstance(cell, CONTAINERS) else cell for cell in cells]


def plain_options(fields: Mapping[str, Any], but: str | None = None) -> dict[str, Any]:
    """Fields as Python values, `but` one. They weigh far more than their text: bound that."""
    size = items = 0
    for name, value in fields.items():
        if name != but and isinstance(value, (str, *CONTAINERS)):
            text: Any = value.encode() if isinstance(value, str) else value.mini
            size += len(text)
            items += text.count(b",") + text.count(b"[") + text.count(b"{")
            if size > MAX_OPTION_BYTES or items > MAX_OPTION_ITEMS:
                raise BadInput(
                    "invalid_option",
                    f"`{name[:64]}` takes the options past their limit of {MAX_OPTION_ITEMS:,} "
                    f"items or {MAX_OPTION_BYTES:,} bytes.",
                )
    return {name: value if name == but else _plain(value) for name, value in fields.items()}


def validate[Model: BaseModel](kind: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False, include_url=False)) from None


def invalid(errors: Sequence[Mapping[str, Any]]) -> BadInput:
    """Pydantic's findings as sentences, which never echo the values that were sent."""
    sentences = []
    for error in errors[:3]:
        where = ".".join(str(step)[:64] for step in error["loc"])
        if error["type"] == "extra_forbidden":
            sentences.append(f"`{where}` is not a known option; /docs lists them.")
        elif error["type"] == "missing":
            sentences.append(f"`{where}` is required.")
        elif error["type"] == "string_pattern_mismatch":
            sentences.append(f"`{where}` takes up to 64 lower-case letters, digits, `_` and `-`.")
        else:
            sentences.append(f"`{where}`: {error['msg']}.".replace("`: Input should", "` should"))
    unknown = errors[0]["type"] == "extra_forbidden"
    return BadInput("unknown_option" if unknown else "invalid_option", " ".join(sentences))
