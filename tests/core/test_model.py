"""A trained model: its answers, and its arrays."""

import inspect
import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import core
from core.network import Network
from core.serialize import PARTS
from tests.core.tables import MIXED, fit, mixed


@pytest.fixture(scope="module", params=[0, 2, 3])
def model(request):
    return fit(*mixed(300, request.param))[0]


def answers(model, cells):
    values, probabilities, _ = core.predict(model, core.Table(MIXED, np.asarray(cells)))
    return values if probabilities is None else probabilities


def test_a_row_scores_the_same_alone_and_among_many(model):
    cells = mixed(9000, seed=1)[0].values
    together = answers(model, cells)
    for row in 0, 4567, 8999:
        assert_allclose(answers(model, cells[[row]])[0], together[row], atol=1e-5)


def test_answers_are_contiguous_and_leave_the_table_alone(model):
    cells = np.asfortranarray(mixed(20)[0].values)
    cells.flags.writeable = False
    prediction = core.predict(model, core.Table(MIXED, cells))
    assert all(part.flags.c_contiguous for part in prediction if part is not None)
    if prediction.probabilities is not None:
        assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-6)


def test_only_numbers_are_far_outside(model):
    cells = np.array([[1e308, -1, -1e308, np.nan, -1], [100, 3, 0, 0, np.nan]])
    assert np.isfinite(answers(model, cells)).all()
    outside = core.predict(model, core.Table(MIXED, cells)).outside
    assert np.argwhere(outside).tolist() == [[0, 0], [0, 2]]


def test_a_model_survives_a_file_and_a_pickle(model):
    file, cells = io.BytesIO(), mixed(20)[0].values
    np.savez(file, **core.to_arrays(model))
    file.seek(0)
    loaded = core.from_arrays(dict(np.load(file, allow_pickle=False)))
    for copy in loaded, pickle.loads(pickle.dumps(model)):
        assert copy.columns == MIXED
        assert_array_equal(answers(copy, cells), answers(model, cells))


def test_every_damaged_array_is_refused(model):
    arrays = core.to_arrays(model)
    for name, array in arrays.items():
        wrong = {"f": np.nan, "i": -1, "u": 0, "U": "[1]"}[array.dtype.kind]
        damaged = [array[None], array.astype(bytes), np.full_like(array, wrong)]
        for each in damaged[
            : 2 + (array.size > 0 and array.dtype.kind != "u")
        ]:  # any hash is sound
            with pytest.raises(ValueError, match="The arrays"):
                core.from_arrays(arrays | {name: each})
        if name.startswith("model.network"):
            with pytest.raises(ValueError, match="The arrays"):
                core.from_arrays({key: arrays[key] for key in arrays if key != name})


def test_weights_that_overflow_are_refused_and_never_answer_nan(model):
    weights = tuple(1e25 * W for W in model.network.weights)
    huge = replace(model, network=model.network._replace(weights=weights))
    assert np.isfinite(answers(huge, mixed(20)[0].values)).all()
    with pytest.raises(ValueError, match="so large"):
        core.from_arrays(core.to_arrays(huge))


def test_every_field_of_a_model_has_its_name_in_the_file_format():
    only_in_training = {Network: {"scales", "embeddings"}}
    for part, (_, fields) in PARTS.items():
        assert {*fields, *only_in_training.get(part, ())} == set(inspect.signature(part).parameters)
