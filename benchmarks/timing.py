"""Every feature through every interface, at a size and at ten times it.

Arguments choose the cases whose names hold one of them. Each size has a new server. Memory is the
peak RSS of the server and its workers.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.parquet
import tritonclient.http as triton
from playwright.sync_api import sync_playwright
from tritonclient.utils import np_to_triton_dtype

import moonfit
from benchmarks.reading import as_csv, mixed, numbers
from benchmarks.service import print_table, running, watched
from tests.app.web import steps
from tests.server import MOONFIT, Server

ROWS = 5_000
REPEATS = 3
LONG_SECONDS = 2  # a case that takes longer is timed once


def as_parquet(table):
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def as_excel(table):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (table.column_names, *(list(record.values()) for record in table.to_pylist())):
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_arrays(table):
    rows = [list(record.values()) for record in table.to_pylist()]
    return orjson.dumps({"columns": table.column_names, "X": rows})


FORMATS = {
    "JSON arrays": (as_arrays, "application/json"),
    "JSON records": (lambda table: orjson.dumps({"X": table.to_pylist()}), "application/json"),
    "JSON Lines": (lambda t: b"\n".join(map(orjson.dumps, t.to_pylist())), "application/x-ndjson"),
    "CSV": (as_csv, "text/csv"),
    "Parquet": (as_parquet, "application/vnd.apache.parquet"),
    "Excel": (as_excel, "application/octet-stream"),
}
ROUTES = {
    "train": "/train?name=new&target=y",
    "predict": "/predict?model=m",
    "evaluate": "/models/m/evaluate",
}
QUESTIONS = {
    "columns": "/columns?target=y",
    "retrain": "/train?name=m&target=y",
    "explain": "/predict?model=m&explain=true",
    "effects": "/models/m/effects?column=n0",
    "drift": "/models/m/drift",
}
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def wide(columns):
    return numbers(2_000, columns)


def amounts(rows):
    table = numbers(rows)
    counts = np.random.default_rng(0).poisson(np.exp(1 + table["n0"].to_numpy()))
    return table.set_column(19, "y", pa.array(counts))


def texts(rows):
    words = np.random.default_rng(0).zipf(1.3, (rows, 30)) % 20_000
    said = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return pa.table({"text": said, "y": (words == 9).any(axis=1)})


def sales(rows):
    """Daily series of 500 days."""
    day, shop = np.divmod(np.arange(rows), rows // 500)
    counts = np.random.default_rng(0).poisson((5 + shop % 9) * (2 + np.sin(day / 7 * 2 * np.pi)))
    return pa.table({"day": (19_700 + day).astype("datetime64[D]"), "shop": shop, "y": counts})


def orders(rows):
    return numbers(rows).append_column("order", [[f"A{row}" for row in range(rows)]])


def many_classes(classes):
    table = numbers(20_000)
    ranks = table["n0"].to_numpy().argsort().argsort() * classes // len(table)
    return table.set_column(19, "y", pa.array([f"class {rank}" for rank in ranks]))


def many_categories(categories):
    table = numbers(4 * categories, 5)
    return table.append_column("shop", [[f"s{row % categories}" for row in range(len(table))]])


@cache
def saved(make, size, form):
    return FORMATS[form][0](make(size))


def poster(server, route, make, size, form="CSV", accept="*/*"):
    body, headers = saved(make, size, form), {"Content-Type": FORMATS[form][1], "Accept": accept}
    post = server.client.post
    return lambda: post(route, content=body, headers=headers, timeout=None).raise_for_status()


def prepare_model(server, make=mixed, size=ROWS):
    poster(server, "/train?name=m&target=y", make, size)()


def over_http(feature, form, make=mixed, model_size=None):
    def case(server, size, _):
        if feature != "train":
            prepare_model(server, make, model_size or size)
        return poster(server, ROUTES[feature], make, size, form)

    return case


def asking(route, make=mixed, accept="*/*"):
    def case(server, size, _):
        prepare_model(server, make)
        return poster(server, route, make, size, accept=accept)

    return case


def forecasting(feature):
    def case(server, size, _):
        train = poster(server, "/train?name=m&target=y&horizon=28", sales, size)
        if feature == "train":
            return train
        train()
        return lambda: server.client.post("/predict?model=m&coverage=0.8").raise_for_status()

    return case


def monitoring(feature):
    def case(server, size, _):
        prepare_model(server, orders)
        steps = {
            "log": poster(server, "/predict?model=m&id=order", orders, size),
            "outcomes": poster(server, "/models/m/outcomes?id=order", orders, size),
            "report": lambda: server.client.get("/models/m/monitor").raise_for_status(),
        }
        for step in steps.values():
            step()
        return steps[feature]

    return case


def by_client(action, convert):
    def case(server, size, stack):
        prepare_model(server)
        client, rows = stack.enter_context(moonfit.Client(server.url)), convert(mixed(size))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        return lambda: action(client, rows)

    return case


def over_v2(make):
    def case(server, size, stack):
        prepare_model(server, make)
        table = make(size).drop_columns("y")
        if make is numbers:
            arrays = {"X": np.column_stack([column.to_numpy() for column in table.columns])}
        else:
            arrays = {
                name: (c if pa.types.is_floating(c.type) else c.cast("string")).to_numpy()
                for name, c in zip(table.column_names, table.columns, strict=True)
            }
        inputs = [
            triton.InferInput(name, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
            for name, a in arrays.items()
        ]
        client = stack.enter_context(
            triton.InferenceServerClient(server.url.removeprefix("http://"))
        )
        return lambda: client.infer("m", inputs)

    return case


def on_disk(size, stack):
    file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "table.csv")
    file.write_bytes(saved(mixed, size, "CSV"))
    return file


def by_command(*words):
    def case(server, size, stack):
        prepare_model(server)
        file = on_disk(size, stack)
        command = [
            MOONFIT,
            *(file if word == "FILE" else word for word in words),
            "--url",
            server.url,
        ]
        return lambda: subprocess.run(command, check=True, capture_output=True, cwd=file.parent)

    return case


def on_page(feature):
    def case(server, size, stack):
        prepare_model(server)
        file = on_disk(size, stack)
        browser = steps.launch(stack.enter_context(sync_playwright()))
        page = browser.new_page(base_url=server.url)

        def train():
            steps.choose_table(page, file)
            steps.train(page, "new", "y", "balanced")
            steps.card(page, "Columns").wait_for()

        def predict():
            page.reload()
            steps.card(page, "Score a file").locator("input[type=file]").set_input_files(file)
            steps.download(page, "Download predictions as CSV")

        page.goto("/#models/m")
        return train if feature == "train" else predict

    return case


def moving(route):
    def case(server, size, _):
        prepare_model(server, many_categories, size)
        if route != "import":
            return lambda: server.client.get(f"/models/m{route}").raise_for_status()
        file = server.client.get("/models/m/export").content
        return lambda: server.client.post("/models/copy/import", content=file).raise_for_status()

    return case


def with_many_models(action):
    def case(server, count, _):
        prepare_model(server, numbers, 200)
        index = (server.store / "models" / "m.json").read_text()
        for name in (f"m{number}" for number in range(count - 1)):  # as many imports would leave it
            (server.store / "models" / f"{name}.json").write_text(index.replace('"m"', f'"{name}"'))
            shutil.copytree(server.store / "versions" / "m", server.store / "versions" / name)
        return lambda: action(server)

    return case


def list_all(server):
    after = ""
    while after is not None:
        after = server.client.get("/models", params={"after": after, "limit": 1000}).json()["next"]


def start_up(server):
    second = Server(server.store)
    second.client.post("/predict", json={"model": "m", "X": [[0] * 19]}).raise_for_status()
    second.process.kill()


def cases():
    """Each case's name, the smaller size, and a function that prepares it and gives its action."""
    for feature in ROUTES:
        for form in FORMATS:
            yield f"{feature}, {form}", ROWS, over_http(feature, form, model_size=ROWS)
    yield "predict, numeric JSON arrays", 1_000, over_http("predict", "JSON arrays", numbers, ROWS)
    yield "predict, V2 matrix", ROWS, over_v2(numbers)
    yield "predict, V2 columns", ROWS, over_v2(mixed)
    for feature, route in QUESTIONS.items():
        yield f"{feature}, CSV", ROWS // 50 if feature == "explain" else ROWS, asking(route)
    yield "predict, quantiles", ROWS, asking("/predict?model=m&coverage=0.9&quantiles=0.5", amounts)
    yield "explain, words", ROWS // 50, asking("/predict?model=m&explain=true", texts)
    yield "evaluate, segments", ROWS, asking("/models/m/evaluate?by=n0")
    yield "train, monotone", ROWS, asking('/train?target=y&monotone={"n0":1}')
    for feature in ("train", "predict"):
        yield f"forecast, {feature}", 20 * ROWS, forecasting(feature)
    for feature in ("log", "outcomes", "report"):
        yield f"monitoring, {feature}", ROWS, monitoring(feature)
    yield "predict, CSV reply", ROWS, asking("/predict?model=m&keep=*", accept="text/csv")
    yield "predict, Excel reply", ROWS, asking("/predict?model=m&keep=*", accept=WORKBOOK)
    yield "train, client", ROWS, by_client(lambda c, t: c.train(t, target="y"), pa.Table.to_pandas)
    for kind, convert in {"pandas": pa.Table.to_pandas, "records": pa.Table.to_pylist}.items():
        yield f"predict, client, {kind}", ROWS, by_client(lambda c, t: c.predict("m", t), convert)
    yield "train, command", ROWS, by_command("train", "FILE", "--target", "y")
    yield "predict, command", ROWS, by_command("predict", "m", "FILE")
    yield "train, page", ROWS, on_page("train")
    yield "predict, page", ROWS, on_page("predict")
    shapes = {
        "columns": (wide, 200),
        "classes": (many_classes, 20),
        "categories": (many_categories, 5_000),
        "texts": (texts, 5_000),
        "rows": (numbers, 100_000),
    }
    for shape, (make, size) in shapes.items():
        for feature in ("train", "predict"):
            model_size = ROWS if shape == "rows" else None
            yield f"{feature}, many {shape}", size, over_http(feature, "CSV", make, model_size)
    yield "describe, by categories", 5_000, moving("")
    yield "export, by categories", 5_000, moving("/export")
    yield "export ONNX, by categories", 5_000, moving("/export?format=onnx")
    yield "import, by categories", 5_000, moving("import")
    yield "list a page, by models", 500, with_many_models(lambda s: s.client.get("/models").json())
    yield "list all, by models", 500, with_many_models(list_all)
    yield "start-up, by models", 500, with_many_models(start_up)


def measure(case, size):
    with running() as server, ExitStack() as stack:
        action = case(server, size, stack)
        runs = [watched(server, action)]
        while len(runs) < REPEATS and runs[0][0] < LONG_SECONDS:
            runs.append(watched(server, action))
    return np.median(runs, axis=0)


def rows(words):
    for name, size, case in cases():
        if not words or any(word in name for word in words):
            (seconds, peak), (seconds10, peak10) = measure(case, size), measure(case, 10 * size)
            times = f"{seconds:.3f}", f"{seconds10:.3f}", f"{seconds10 / seconds:.1f}"
            yield name, f"{size:,}", *times, f"{peak:.0f}", f"{peak10:.0f}"


if __name__ == "__main__":
    print_table(["case", "size", "s", "s at 10x", "ratio", "MB", "MB at 10x"], rows(sys.argv[1:]))
