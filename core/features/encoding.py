"""Feature encoding: from the cells of a table to the network's inputs, as (inputs, rows).

A number is robustly scaled and softly clipped, and also gets a piecewise-linear encoding over its
quantile bins. Categories (up to 32) are one-hot encoded, and missing values get an indicator.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from core.features.dates import PARTS, parts
from core.features.lookups import Lookup, look_up
from core.network import ONE, ZERO
from core.table import Array, Column, Indices, extremes, unit_of

MISSING = np.inf  # stands for NaN in the one-hot comparison, as NaN equals nothing
FARTHEST = 1e6  # in spreads from the centre; keeps every later sum finite
MAX_BINS = 2048  # over all columns
MAX_BINNED_NUMBERS = 256  # more are an embedding or a spectrum, where no single one has a shape
MAX_ONE_HOT = 1024  # of categories, over all columns, unless that leaves each fewer than 8
ROWS_PER_BIN = 40

PerNumber = Annotated[Array, "numbers", 1]


@dataclass(frozen=True, slots=True)
class Encoding:
    numbers: Annotated[Indices, "plain"]  # the columns that hold a number or a date
    dates: Annotated[Indices, "dates"]  # those whose calendar adds further numbers, after the first

    centre: PerNumber  # z = (x - centre) / spread
    spread: PerNumber
    low: PerNumber  # the range of z
    high: PerNumber
    softness: Annotated[Array, ()]  # one value: u = z / sqrt(1 + softness * z²)

    # Piecewise-linear encoding: clip((u - start) * slope, 0, 1).
    bin_number: Annotated[Indices, "bins"]
    bin_start: Annotated[Array, "bins", 1]
    bin_slope: Annotated[Array, "bins", 1]

    # One-hot encoding and missing indicators: cell == value.
    one_hot_column: Annotated[Indices, "indicators"]
    one_hot_value: Annotated[Array, "indicators", 1]

    lookups: tuple[Lookup, ...] = ()

    @property
    def piecewise(self) -> slice:
        """Where the piecewise-linear inputs lie among all inputs."""
        return slice(len(self.centre), len(self.centre) + len(self.bin_number))

    @property
    def sources(self) -> Indices:
        """The column of the table that each input comes from."""
        columns = np.concatenate([self.numbers, np.tile(self.dates, PARTS)])
        looked_up = (np.full(len(each.entries), each.column) for each in self.lookups)
        return np.concatenate([columns, columns[self.bin_number], self.one_hot_column, *looked_up])


@np.errstate(over="ignore")
def standardise(encoding: Encoding, cells: Array) -> Array:
    """Return z as (numbers, rows). A missing value is 0; a huge number may be infinite."""
    x = _numbers(cells, encoding.numbers, encoding.dates)
    x -= encoding.centre
    x /= encoding.spread
    z = x.astype(np.float32, order="C")
    np.putmask(z, np.isnan(z), ZERO)
    return z


def encode(
    encoding: Encoding, cells: Array, texts: Sequence[str] = (), z: Array | None = None
) -> Array:
    """Return the inputs for some rows. Pass their `z`, within its range, if that is at hand."""
    e = encoding
    u = _squash(within_range(e, standardise(e, cells)) if z is None else z, e.softness)
    if not len(e.bin_number) + len(e.one_hot_column) + len(e.lookups):
        return u
    first_one_hot = len(u) + len(e.bin_number)
    first = first_one_hot + len(e.one_hot_column)
    inputs = np.empty((first + sum(len(k.entries) for k in e.lookups), len(cells)), np.float32)
    inputs[: len(u)] = u
    piecewise = inputs[len(u) : first_one_hot]
    u.take(e.bin_number, axis=0, out=piecewise, mode="clip")  # the default mode copies twice
    piecewise -= e.bin_start
    piecewise *= e.bin_slope
    piecewise.clip(ZERO, ONE, out=piecewise)
    if len(e.one_hot_column):
        keys = np.fmin(cells.T, MISSING, order="C")
        inputs[first_one_hot:first] = keys[e.one_hot_column] == e.one_hot_value
    for lookup in e.lookups:
        found = look_up(lookup, cells[:, lookup.column], texts)
        inputs[first : (first := first + len(found))] = found
    return inputs


def within_range(encoding: Encoding, z: Array) -> Array:
    return np.minimum(np.maximum(z, encoding.low), encoding.high)  # thrice as fast as clip


def fit_encoding(
    columns: Sequence[Column],
    sample: Array,
    ends: Array,
    bins: int,
    ids: Collection[int] = (),
    unbinned: Collection[int] = (),
    disabled: Collection[tuple[int, int]] = (),
) -> Encoding:
    """Fit to a sample of rows, and to `ends`: each column's least and greatest value.

    `ids` are left to lookups, as text is. The numbers in `unbinned` get no bins. `disabled` are the
    calendar features, as (column, part), that stay at 0.
    """
    kinds = np.array(["" if j in ids or c.exposure else c.kind for j, c in enumerate(columns)])
    numbers = np.flatnonzero(np.isin(kinds, ("number", "date", "time")))
    dates = np.flatnonzero(kinds == "date")
    x = _numbers(sample, numbers, dates)
    ends = np.nan_to_num(extremes(np.hstack([x, _numbers(ends, numbers, dates)]).T).T)
    x.sort(axis=1)  # missing values go last
    centre, spread = _centre_and_spread(x, ends, robust=bins > 0)
    softness = np.array(1 / 9 if bins else 0, np.float32)
    bins = min(bins, max(2, len(sample) // ROWS_PER_BIN), MAX_BINS // max(len(x), 1))
    if len(x) > MAX_BINNED_NUMBERS:
        bins = min(bins, 1)
    knots = np.hstack([ends[:, :1], _quantiles(x, np.arange(1, bins) / max(bins, 1)), ends[:, 1:]])
    plain = np.flatnonzero(np.isin(numbers, list(unbinned)))
    knots[plain, 1:-1] = knots[plain, :1]
    with np.errstate(over="ignore"):
        z = ((knots - centre) / spread).clip(-FARTHEST, FARTHEST).astype(np.float32)
    inputs = [(j, 0) for j in numbers.tolist()]
    inputs += [(j, 1 + part) for part in range(PARTS) for j in dates.tolist()]
    z[[each in disabled for each in inputs]] = 0
    return Encoding(
        *(numbers, dates, centre, spread, z[:, :1].copy(), z[:, -1:].copy(), softness),
        *_bins(_squash(z, softness)),
        *_one_hot(np.flatnonzero(kinds == "category").tolist(), sample),
    )


def _numbers(cells: Array, numbers: Indices, dates: Indices) -> Array:
    """Copy out the numbers, then the parts of each date."""
    x = cells.T[numbers].astype(np.float64, copy=False)
    return np.vstack([x, parts(cells.T[dates])]) if len(dates) else x


def _squash(z: Array, softness: Array) -> Array:
    return z / np.sqrt(ONE + softness * z * z) if softness else z


def _quantiles(ordered: Array, shares: Array) -> Array:
    last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
    places = (last * shares).round().astype(int)
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, axis=1)))


def _centre_and_spread(ordered: Array, ends: Array, robust: bool) -> tuple[Array, Array]:
    """The median and the interquartile range, or else the mean and the standard deviation."""
    unit = unit_of(np.abs(ends).max(axis=1, keepdims=True))
    x = ordered / unit
    if robust:
        lower, centre, upper = np.hsplit(_quantiles(x, np.array([0.25, 0.5, 0.75])), 3)
        spread = upper - lower
    else:
        known = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True), 1)
        centre = np.nansum(x, axis=1, keepdims=True) / known
        spread = np.sqrt(np.nansum((x - centre) ** 2, axis=1, keepdims=True) / known)
    spread = np.where(spread > 0, spread, np.diff(ends / unit) / 2)
    spread = np.minimum(spread, 1.99) * unit  # twice the greatest unit would overflow
    return centre * unit, np.where(spread > 0, spread, unit)


def _bins(knots: Array) -> tuple[Indices, Array, Array]:
    """Return each bin's number, start and slope. A number with a single bin needs none."""
    widths = np.diff(knots)
    wide = widths > 1e-3  # a narrower bin would magnify rounding
    number, knot = np.nonzero(wide & (wide.sum(axis=1, keepdims=True) > 1))
    return number, knots[number, knot, None], 1 / widths[number, knot, None]


def _one_hot(categorical: list[int], sample: Array) -> tuple[Indices, Array]:
    """Return each indicator's column and value. The rarest categories get none."""
    one_hot = [(int(j), MISSING) for j in np.flatnonzero(np.isnan(sample).any(axis=0))]
    candidates = []
    for j in categorical:
        codes = sample[:, j]
        counts = np.bincount(codes[codes >= 0].astype(int))
        present = np.flatnonzero(counts)
        present = present[1:] if len(present) == 2 else present  # one indicator tells two apart
        candidates += [(-counts[code], j, code) for code in present]
    commonest = sorted(candidates)[: max(MAX_ONE_HOT, 8 * len(categorical))]
    pairs = np.array(one_hot + [(j, code) for _, j, code in commonest], float).reshape(-1, 2)
    return pairs[:, 0].astype(np.intp), pairs[:, 1:].copy()
