"""moonfit as users get it: installed outside the checkout, with no extras."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import CSV, PENGUINS, environment

CHECKOUT = Path(__file__).parent.parent
PAGE = CHECKOUT / "app" / "web"


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


def repository(folder):
    """A git repository of what `git add` would take from the checkout, edits included."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for file in listed.split("\0"):
        if (CHECKOUT / file).is_file():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / file, folder / file)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Test"]):
        run(*git, *step, cwd=folder)
    return f"git+{folder.as_uri()}"


def wheel(folder):
    """Built from the source distribution, so that a file missing there is missed here."""
    run("uv", "build", "--out-dir", folder, cwd=CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=[wheel, repository])
def installed(request, tmp_path_factory):
    """`moonfit serve` in a new environment, with the newest dependencies rather than the locked."""
    package = request.param(tmp_path_factory.mktemp("package"))
    home = tmp_path_factory.mktemp("environment")
    run("uv", "venv", "--python", sys.executable, home, cwd=home)
    run("uv", "pip", "install", "--python", home, package, cwd=home)
    return home / "bin" / "moonfit", "serve"


def assert_trains_and_predicts(client):
    table = {"content": PENGUINS.read_bytes(), "headers": CSV}
    trained = client.post("/train?name=penguins&target=species", **table)
    assert trained.status_code == 201, trained.text
    predictions = client.post("/predict?model=penguins", **table).json()["predictions"]
    species = [line.partition(",")[0] for line in PENGUINS.read_text().splitlines()[1:]]
    assert sum(a == b for a, b in zip(predictions, species, strict=True)) > 0.95 * len(species)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_a_foreign_app_py_in_the_current_folder_is_never_imported(start, tmp_path, workers):
    for module in ("app.py", "core.py"):
        (tmp_path / module).write_text("open('imported', 'w').close()")
    assert_trains_and_predicts(start(cwd=tmp_path, workers=workers).client)
    assert not (tmp_path / "imported").exists()


@pytest.mark.slow
def test_it_trains_and_predicts(start, installed, tmp_path):
    assert_trains_and_predicts(start(command=installed, cwd=tmp_path).client)


@pytest.mark.slow
def test_it_serves_every_file_of_the_page(start, installed, tmp_path):
    client = start(command=installed, cwd=tmp_path).client
    assert client.get("/").content == (PAGE / "index.html").read_bytes()
    for file in PAGE.rglob("[!.]*.*"):
        assert client.get(f"/static/{file.relative_to(PAGE)}").content == file.read_bytes()


@pytest.mark.slow
def test_it_exports_onnx(start, installed, tmp_path):
    client = start(command=installed, cwd=tmp_path).client
    client.post("/train", json={"name": "line", "X": [[0], [1]] * 10, "y": [0, 1] * 10})
    assert client.get("/models/line/export?format=onnx").status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", [{"store": "s3://bucket/models"}, {"dask_address": "tcp://127.0.0.1:0"}], ids=min
)
def test_cluster_settings_name_their_extra(installed, tmp_path, setting):
    # Should the extra be there after all, its S3 client must stay on this machine.
    s3 = {
        "AWS_ENDPOINT": "http://127.0.0.1:0",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
    }
    variables = environment(**{"store": tmp_path, "port": 0, "api_key": "test"} | setting) | s3
    refusal = subprocess.run(
        installed, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert refusal.returncode != 0
    assert "`cluster` extra" in refusal.stderr
    assert "Traceback" not in refusal.stderr
