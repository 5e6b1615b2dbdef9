"""The frames of pandas, Polars and Arrow behind one interface. None is imported until met."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

from moonfit.cells import cells, is_a
from moonfit.errors import Error

Columns = Mapping[str, Any]


class Frame(ABC):
    def __init__(self, native: Any, columns: list[tuple[object, Any]]) -> None:
        self.native = native
        self.names = [str(name) for name, _ in columns]
        self.columns = [column for _, column in columns]

    def select(self, names: list[Any]) -> dict[Any, Any]:
        """Some columns by name. `*` is all of them, unless a column has that name."""
        columns = dict(zip(self.names, self.columns, strict=True))
        if "*" in names and "*" not in columns:
            return columns
        if absent := [str(name) for name in names if str(name) not in columns]:
            detail = f"The frame has no column {absent[0]!r}."
            raise Error("unknown_column", detail, column=absent[0])
        return {name: columns[str(name)] for name in names}

    @abstractmethod
    def write_parquet(self, file: IO[bytes], added: Columns) -> None:
        """Write it with some lists as further columns, or raise one of `NOT_FOR_PARQUET`."""

    @abstractmethod
    def with_predictions(
        self, kept: Columns, predictions: Columns, about: Mapping[str, Any]
    ) -> Any:
        """A frame of the same library and height: some of its columns, then lists of answers."""


class Pandas(Frame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, list(native.items()))

    def write_parquet(self, file: IO[bytes], added: Columns) -> None:
        import pyarrow as pa

        # Arrow would store periods, intervals and the like as the numbers inside them.
        arrays = [
            pa.array(column if self._is_plain(column.dtype) else cells(column))
            for column in self.columns
        ]
        Arrow(pa.table(arrays, self.names)).write_parquet(file, added)

    def with_predictions(
        self, kept: Columns, predictions: Columns, about: Mapping[str, Any]
    ) -> Any:
        pandas = sys.modules["pandas"]
        frame = pandas.DataFrame(predictions)[: len(self.native)].set_axis(self.native.index)
        frame = pandas.concat([*(v.rename(k) for k, v in kept.items()), frame], axis=1)
        frame.attrs.update(about)
        return frame

    @staticmethod
    def _is_plain(dtype: Any) -> bool:
        return dtype.kind in "biufmM" or is_a(dtype, "pandas", "StringDtype")


class Polars(Frame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, [(column.name, column) for column in native])

    def write_parquet(self, file: IO[bytes], added: Columns) -> None:
        polars = sys.modules["polars"]
        if {"Object", "Int128", "UInt128"} & set(map(str, self.native.dtypes)):
            raise TypeError("Parquet has no such type")
        self.native.hstack([polars.Series(*each) for each in added.items()]).write_parquet(file)

    def with_predictions(
        self, kept: Columns, predictions: Columns, about: Mapping[str, Any]
    ) -> Any:
        frame = sys.modules["polars"].DataFrame(predictions, strict=False).head(len(self.native))
        return frame.select(*(v.alias(k) for k, v in kept.items()), *frame)


class Arrow(Frame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, list(zip(native.column_names, native.columns, strict=True)))

    def write_parquet(self, file: IO[bytes], added: Columns) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.table([*self.columns, *added.values()], [*self.names, *added])
        pq.write_table(table, file)

    def with_predictions(
        self, kept: Columns, predictions: Columns, about: Mapping[str, Any]
    ) -> Any:
        pa = sys.modules["pyarrow"]
        cut = [pa.array(values)[: len(self.native)] for values in predictions.values()]
        return pa.table([*kept.values(), *cut], [*kept, *predictions])


# There is no pyarrow, or a column mixes types, or holds one that Parquet lacks.
NOT_FOR_PARQUET = (ImportError, TypeError, ValueError, OverflowError, NotImplementedError)


def frame_of(rows: Any) -> Frame | None:
    if is_a(rows, "pandas", "DataFrame"):
        return Pandas(rows)
    if is_a(rows, "polars", "DataFrame", "LazyFrame"):
        return Polars(rows.lazy().collect())
    if is_a(rows, "pyarrow", "Table", "RecordBatch"):
        return Arrow(rows)
    return None


def is_categorical(column: Any) -> bool:
    kind = getattr(column, "dtype", getattr(column, "type", None))
    return (
        is_a(kind, "pandas", "CategoricalDtype")
        or is_a(kind, "polars", "Categorical", "Enum")
        or is_a(kind, "pyarrow", "DictionaryType")
    )


def frame_maker() -> Callable[[Columns], Any] | None:
    """`DataFrame` of a library that the program has imported, or else of one that it could."""
    libraries = sorted(("pandas", "polars"), key=lambda name: name not in sys.modules)
    name = next(filter(find_spec, libraries), None)
    return import_module(name).DataFrame if name else None
