"""What a model has to say of the rows that it answered."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from app.store.modelfile import Trained
from app.work.answers import Answers
from core import Notice
from core.remembering.drift import too_many_gaps

MOST_OF_A_KIND = 10


def notices_of(trained: Trained, answers: Answers, rows: int) -> list[Notice]:
    notices: list[Notice] = []
    if answers.gaps is not None:
        notices += islice(_many_gaps(trained, answers.gaps.tolist(), rows), MOST_OF_A_KIND)
    if answers.outside is not None:
        notices += islice(_out_of_range(trained, answers.outside, rows), MOST_OF_A_KIND)
    return notices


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
