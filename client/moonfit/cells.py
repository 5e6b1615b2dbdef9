"""Values of any library, as the JSON that the service reads them from."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

JSON_INTEGERS = range(-(2**63), 2**64)


def is_a(value: object, library: str, *kinds: str) -> bool:
    """`isinstance` without an import: whoever holds a library's object has imported it."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, k) for k in kinds))


def cell(value: Any) -> Any:
    """A missing value is None, a date is ISO text, and a duration is its seconds."""
    if value is None or type(value) in (str, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if value != value else str(value)
    if isinstance(value, Enum):
        return cell(value.value)
    if isinstance(value, int):
        return int(value) if int(value) in JSON_INTEGERS else str(value)
    if isinstance(value, Decimal):
        return cell(int(value) if value.as_tuple().exponent == 0 else float(value))
    if isinstance(value, date | time):
        return value.isoformat() if value == value else None  # pandas' NaT is a date
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return {cell(key): cell(each) for key, each in value.items()}
    if is_a(value, "numpy", "generic"):
        return cells(value.reshape(1))[0]
    if isinstance(value, Collection) and not isinstance(value, str):
        return cells(value)
    return None if value is getattr(sys.modules.get("pandas"), "NA", None) else str(value)


def cells(values: Any) -> list[Any]:
    """A column, or the rows of a matrix. Those with a type are converted whole, for speed."""
    if is_a(values, "pandas", "Series", "Index", "Categorical"):
        return _of_pandas(sys.modules["pandas"].Series(values))
    if is_a(values, "numpy", "ndarray"):
        return _of_numpy(values)
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        values = values.to_pylist()
    return _of_objects(values)


def as_list(option: Any) -> list[Any]:
    """An option that takes several values, or one, or None."""
    given = cell(option)
    return [] if given is None else given if isinstance(given, list) else [given]


def _of_pandas(series: Any) -> list[Any]:
    if series.dtype.name == "category":
        categories = [*cells(series.cat.categories), None]  # the code of a missing value is -1
        return [categories[code] for code in series.cat.codes.tolist()]
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)  # to UTC, which is what a time with no offset means
    if is_a(series.dtype, "numpy", "dtype"):
        return _of_numpy(series.to_numpy())
    return _of_objects(series.to_numpy(object, na_value=None))  # nullable integers stay whole


def _of_numpy(array: Any) -> list[Any]:
    numpy = sys.modules["numpy"]
    if array.dtype.kind == "m":
        array = array / numpy.timedelta64(1, "s")
    elif array.dtype.kind == "M":
        array = numpy.where(numpy.isnat(array), None, numpy.datetime_as_string(array))
    if array.dtype.kind == "f":
        array = array.astype(float, copy=False)
        if (odd := ~numpy.isfinite(array)).any():
            array = array.astype(object)
            array[odd] = _of_objects(array[odd].tolist())
    elif array.dtype.kind not in "biuU":
        return _of_objects(array.tolist())
    return list(array.tolist())


def _of_objects(values: Iterable[Any]) -> list[Any]:
    return [value if type(value) is str else cell(value) for value in values]
