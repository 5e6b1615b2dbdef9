"""Whatever is sent as tensors is read, or refused with a reason."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app import tables
from app.errors import BadInput
from app.handlers.payload import Payload
from app.handlers.tensors import DTYPES, read_tensors
from app.limits import Limits
from app.tables.schema import Feature

NUMBER, WORD = Feature("a", "number"), Feature("b", "category", categories=("x", "NaN"))
SCHEMAS = [tables.Schema((NUMBER,)), tables.Schema((NUMBER, WORD))]

cells = st.none() | st.booleans() | st.integers() | st.floats() | st.text('xNa1.\\"', max_size=4)
anything = st.recursive(
    cells, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner)
)


@st.composite
def requests(draw):
    """Mostly sound, so that the parser's depths are reached."""

    def mostly(sound):
        return draw(anything) if draw(st.integers(0, 15)) == 15 else sound

    height, tensors, binary = draw(st.integers(1, 3)), [], b""
    for name in draw(st.sampled_from([["X"], ["a"], ["a", "b"], ["input-0"], ["a", "a"]])):
        shape = [height, *draw(st.lists(st.integers(1, 2), max_size=1))]
        datatype, count = draw(st.sampled_from(list(DTYPES))), int(np.prod(shape))
        tensor = {"name": mostly(name), "shape": mostly(shape), "datatype": mostly(datatype)}
        if draw(st.booleans()):
            tensor["data"] = mostly([mostly(draw(cells)) for _ in range(count)])
        else:
            size = count * DTYPES[datatype].itemsize
            data = draw(st.binary(min_size=size, max_size=size))
            if datatype == "BYTES" and draw(st.booleans()):
                data = b"".join(b"\1\0\0\0" + data[at : at + 1] for at in range(count))
            tensor["parameters"] = mostly({"binary_data_size": mostly(len(data))})
            binary += data
        tensors.append(mostly(tensor))
    header = json.dumps({"inputs": mostly(tensors), "outputs": mostly(None)}).encode()
    return Payload(header + binary, json_length=str(mostly(len(header))))


@pytest.mark.parametrize("schema", SCHEMAS, ids=["one column", "two"])
@given(requests())
def test_tensors_are_read_or_refused(schema, payload):
    with suppress(BadInput):
        request, sheet = read_tensors(payload, schema, Limits())
        table, _ = tables.read_for_prediction(schema, sheet)
        assert len(table.values) in (request.inputs[0].shape[0], 1)
        assert table.values.shape[1] == len(schema.used)
        assert not np.isinf(table.values).any()
