"""What a model has to say of the rows that it answered."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from app.store.modelfile import Trained
from app.work.answers import Answers
from core import Notice
from core.inputs.lookups import find
from core.remembering.drift import too_many_gaps
from core.table import Table

MOST_OF_A_KIND = 10


def notices_of(trained: Trained, answers: Answers, table: Table) -> list[Notice]:
    rows, notices = len(table.values), list[Notice]()
    if trained.codes:
        notices += islice(_unseen_codes(trained, table), MOST_OF_A_KIND)
    if answers.gaps is not None:
        notices += islice(_many_gaps(trained, answers.gaps.tolist(), rows), MOST_OF_A_KIND)
    if answers.outside is not None:
        notices += islice(_out_of_range(trained, answers.outside, rows), MOST_OF_A_KIND)
    return notices


def _unseen_codes(trained: Trained, table: Table) -> Iterator[Notice]:
    for lookup in trained.codes:
        cells = table.values[:, lookup.column]
        unseen = cells[(find(lookup.keys, cells) == len(lookup.keys)) & ~np.isnan(cells)]
        if len(unseen):
            name = trained.schema.names[lookup.column]
            message = (
                f"Column {name!r} has values that training never saw in {len(unseen)} of "
                f"{len(cells)} rows, such as {unseen[0]:.15g}. The model knows only their size."
            )
            yield Notice("unseen_category", message, name, len(unseen))


def _many_gaps(trained: Trained, gaps: list[int], rows: int) -> Iterator[Notice]:
    if (profile := trained.model.profile) is None:
        return
    for position in trained.leans_on:
        if count := gaps[position]:
            usual_count, usual_rows = profile.columns.gaps(position)
            if too_many_gaps(count, rows, usual_count, usual_rows):
                name = trained.schema.names[position]
                message = (
                    f"Column {name!r} is missing in {count} of {rows} rows, against "
                    f"{usual_count / usual_rows:.0%} in training. The model leans on it, so those "
                    "predictions are worse than its metrics say."
                )
                yield Notice("many_gaps", message, name, count)


def _out_of_range(trained: Trained, outside: NDArray[np.integer], rows: int) -> Iterator[Notice]:
    for position in np.flatnonzero(outside):
        name, count = trained.schema.names[position], int(outside[position])
        message = (
            f"Column {name!r} is far outside its training range in {count} of {rows} rows, so "
            "those predictions are guesses."
        )
        yield Notice("out_of_range", message, name, count)
