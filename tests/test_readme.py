"""The documents' examples run as they are written, against a server of the test's own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.settings import Settings
from tests.samples import quick, train
from tests.server import MOONFIT, environment

ROOT = Path(__file__).parent.parent
DOCUMENTS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(document, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / document).read_text(), re.DOTALL)


def run(command, server, folder=ROOT):
    address = server.url.removeprefix("http://")
    command = [word.replace("localhost:8000", address) for word in command]
    env = environment(url=server.url)
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    return subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=120)


def test_the_readmes_curl_lines_train_and_predict_what_it_shows(server):
    (script,) = [block for block in blocks("README.md", "sh") if block.startswith("curl")]
    trained, predicted = (
        json.loads(run(["bash", "-c", line], server)) for line in re.split(r"\n(?=curl)", script)
    )
    shown = json.loads(blocks("README.md", "json")[0])
    assert trained["metrics"]["accuracy"] > 0.95
    assert list(predicted) == list(shown)
    assert (predicted["classes"], predicted["predictions"]) == (
        shown["classes"],
        shown["predictions"],
    )


def test_the_readmes_commands_train_and_predict(server):
    (script,) = [block for block in blocks("README.md", "sh") if "moonfit train" in block]
    script = re.sub(r"uv run moonfit (.*)", rf"{MOONFIT} \1 --url {server.url}", script)
    assert "\nrow,prediction\n" in run(["bash", "-ec", script], server)


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_what_it_says(server, tmp_path):
    script = "".join(blocks("docs/tutorial.md", "sh"))
    output = run(["bash", "-ec", script], server, tmp_path)
    assert '"predictions":["bad"]' in output
    assert "1,000 matched, 0 did not" in output
    model = server.client.get("/models/credit").json()
    assert (model["version"], model["threshold"], model["monotone"]) == (2, 0.3, {"Income": -1})
    assert model["metrics"]["auc"] == pytest.approx(0.85, abs=0.02)
    assert model["metrics"]["recall"] == pytest.approx(0.75, abs=0.05)


def test_the_triton_example_runs(server):
    train(server.client, quick("xor", promote=True))
    (script,) = blocks("docs/protocols.md", "python")
    assert re.fullmatch(r"\[[01] [01]\]\n", run([sys.executable, "-c", script], server))


def test_every_setting_is_documented():
    text = "".join(document.read_text() for document in DOCUMENTS)
    assert [name for name in Settings.model_fields if f"MOONFIT_{name.upper()}" not in text] == []


def test_every_link_between_documents_leads_somewhere():
    for document in DOCUMENTS:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", document.read_text()):
            target = document.parent / file if file else document
            assert target.exists(), f"{document.name}: {file}"
            if anchor:
                assert re.search(rf"(?im)^#+ {anchor.replace('-', ',?.')}$", target.read_text()), (
                    anchor
                )
