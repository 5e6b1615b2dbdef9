"""One cell: how it is spelled, when it is missing, and when two spellings mean the same."""

import re
import unicodedata
from collections.abc import Iterable

Cell = str | float | int | bool | None

# How people and programs write "no value". Among numbers or dates these are missing; in text, not.
MISSING_SPELLINGS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "none", "null", "nil", "<na>", "\\n", "?"}
    | {".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
    | {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
BOOLEANS = {"true": True, "false": False}
CODE = re.compile(r"0[0-9]++")  # a leading zero makes digits a code, not an amount
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?(e[+-][0-9]{1,3})?")
_NUMERAL = re.compile(r"\d++(?:[.,]\d{3})*(?:[.,]\d+)?")
_SHORT_NUMBER = re.compile(r"-?\d{1,4}")
_WORDS = re.compile(r"[^\W\d]+(?:[\s,.;:!?'-]+[^\W\d]+)*[.!?]*")
_LONGEST_SHAPE = 12
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)(:\d\d)?(\.\d+)?z?")
_FRACTION = re.compile(r"\d+\.(\d+)")
PADDING = "\x00\x1a\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def text(cell: Cell) -> str:
    """Spell a cell the same whichever format it came in. A missing one is the empty string."""
    if isinstance(cell, str):
        return cell.strip().strip(PADDING).strip()
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return str(cell)


def fold(cell: Cell) -> str:
    """Drop what does not tell names apart: letter case, outer spaces and Unicode form."""
    return unicodedata.normalize("NFKC", text(cell)).casefold()


def name_words(name: str) -> str:
    """Part a column's name into words: `customerID` and `Customer_id` are both `customer id`."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def exact(cell: Cell) -> str:
    """Identify a cell by its spelling. Only outer spaces and Unicode form do not count."""
    return unicodedata.normalize("NFC", text(cell))


def key(cell: Cell) -> str:
    """Identify a cell loosely: `Gold` is `gold `, and 2 is 2.0 and "2", but not "02"."""
    folded = fold(cell)
    if len(folded) > 15 and (stamp := _TIMESTAMP.fullmatch(folded)):  # libraries add zeros
        return (
            f"{stamp[1]} {stamp[2]}{stamp[3] or ':00'}{(stamp[4] or '').rstrip('.0')}".removesuffix(
                " 00:00:00"
            )
        )
    number = ("." in folded or "e" in folded) and PLAIN_NUMBER.fullmatch(folded)
    return text(float(folded)) if number and number.lastindex else folded


def has_padded_fractions(cells: Iterable[Cell]) -> bool:
    """Whether a final zero seems to count, as in `1.10` beside `1.9`, but not beside `1.95`."""
    fractions = {match[1] for cell in cells if (match := _FRACTION.fullmatch(text(cell)))}
    shortest = min(map(len, fractions), default=0)
    return any(each.endswith("0") and len(each) > shortest for each in fractions)


def form(cell: Cell) -> str:
    """What a cell shares with others of its sort: `900 - 1,100` and `30-40` are both `#-#`."""
    return _NUMERAL.sub("#", "".join(fold(cell).split())).replace("\N{EN DASH}", "-")


def shape(cell: Cell) -> str:
    """A cell's form with none of its words: `about 7 kg` is `a#a`, and any sentence is `a a`."""
    if _SHORT_NUMBER.fullmatch(spelled := fold(cell)):  # such as a 0 among dates
        return spelled
    shapes = _WORDS.sub(lambda words: "a a" if " " in words[0] else "a", spelled)
    return _NUMERAL.sub("#", re.sub(r"(?<!a) | (?!a)", "", shapes)).replace("\N{EN DASH}", "-")[
        :_LONGEST_SHAPE
    ]


def is_missing(cell: Cell) -> bool:
    return fold(cell) in MISSING_SPELLINGS


def quote(*cells: Cell) -> str:
    """Show cells in a message, without echoing much of the input."""
    shown = [repr(s if len(s) <= 60 else s[:57] + "...") for s in map(text, cells[:8])]
    return ", ".join(shown) + (f" and {len(cells) - 8:,} more" if len(cells) > 8 else "")
