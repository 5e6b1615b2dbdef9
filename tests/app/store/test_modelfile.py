import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.samples import ok, predict, problem, quick, train

FORMATS = Path(__file__).with_name("formats")
SAVED = FORMATS / "1-classification.moonfit"


def resealed(data):
    return data[:-64] + hashlib.sha256(data[:-64]).hexdigest().encode()


def foreign():
    np.savez(file := io.BytesIO(), weights=np.zeros(3))
    return file.getvalue()


SPOILED = {
    "damaged_file": lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    "foreign_file": lambda data: foreign(),
    "newer_format": lambda data: resealed(data[:-73] + b"9" + data[-72:]),
}


@pytest.mark.parametrize("file", sorted(FORMATS.glob("*.moonfit")), ids=lambda file: file.stem)
def test_a_model_saved_in_each_format_still_gives_its_answers(client, name, file):
    saved = json.loads(file.with_suffix(".json").read_text())
    ok(client.post(f"/models/{name}/import", content=file.read_bytes()))
    reply = predict(client, name, **saved["request"])
    for key, expected in saved["reply"].items():
        assert np.allclose(reply[key], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("code", SPOILED)
def test_a_spoiled_import_is_refused_by_name(client, name, code):
    upload = {"file": ("mine.moonfit", SPOILED[code](SAVED.read_bytes()))}
    refusal = problem(client.post(f"/models/{name}/import", files=upload), 422)
    assert (refusal["code"], "mine.moonfit" in refusal["detail"]) == (code, True)
    problem(client.get(f"/models/{name}"), 404)


@pytest.mark.parametrize(
    ("member", "old", "new"),
    [
        ("model.json", b'"importance":', b'"importance":"most","was":'),
        ("model.json", b'"name":"', b'"name":"other '),
        ("weights.0.npy", b"<f4", b">f4"),
    ],
)
def test_a_sealed_file_whose_parts_disagree_is_refused(client, name, member, old, new):
    with zipfile.ZipFile(SAVED) as saved, zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
        for each in saved.namelist():
            changed.writestr(each, saved.read(each).replace(old, new if each == member else old))
        changed.comment = saved.comment
    response = client.post(f"/models/{name}/import", content=resealed(file.getvalue()))
    assert problem(response, 422)["code"] == "damaged_file"


@settings(max_examples=40)
@given(st.data())
def test_no_changed_or_missing_byte_goes_unnoticed(client, data):
    file = SAVED.read_bytes()
    at = data.draw(st.integers(0, len(file) - 1))
    flipped = file[:at] + bytes([file[at] ^ data.draw(st.integers(1, 255))]) + file[at + 1 :]
    for spoiled in (flipped, file[:at]):
        problem(client.post("/models/spoiled/import", content=spoiled), 422)
    assert client.post("/models/resealed/import", content=resealed(flipped)).status_code < 500


@pytest.mark.slow
def test_spoiled_files_in_the_store_stop_neither_start_up_nor_other_models(start):
    with start() as server:
        for name in [*SPOILED, "index", "sound"]:
            train(server.client, quick(name))
        before = predict(server.client, "sound")
    for name, spoil in SPOILED.items():
        file = server.store / "versions" / name / "1.moonfit"
        file.write_bytes(spoil(file.read_bytes()))
    (server.store / "models" / "index.json").write_text("{")

    client = start().client
    assert predict(client, "sound") == before
    assert "sound" in [model["model"] for model in ok(client.get("/models"))["models"]]
    assert predict(client, "index") == before | {"model": "index"}
    for name in SPOILED:
        refusal = problem(client.post("/predict", json={"model": name, "X": [[0, 0]]}), 409)
        assert (refusal["code"], f"{name}/1.moonfit" in refusal["detail"]) == (name, True)
        assert train(client, quick(name))["live"] is True


def test_models_pushed_out_of_a_small_cache_still_answer(start):
    client = start(cache_bytes=1).client
    trained = [train(client, quick(name, seed, X_test=[[0, 1]])) for seed, name in enumerate("ab")]
    for reply in trained * 2:
        assert predict(client, reply["model"], [[0, 1]])["probabilities"] == reply["probabilities"]
