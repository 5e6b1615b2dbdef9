"""The commands that send a table. `context.obj` holds the service's own options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from app.cli import jobs, terminal
from app.cli.arguments import DRIFTED, AsJson, Model, Table, Url
from app.cli.flags import taking
from app.cli.terminal import STANDARD_STREAM, source

cli = typer.Typer()

FORMATS = {".json": "json", ".xlsx": "xlsx"}  # any other name gets CSV, unless that would mislead
NOT_WRITTEN = (".gz", ".jsonl", ".parquet", ".tsv", ".xls")


@cli.command(cls=taking("TrainOptions"))
def train(
    context: Context,
    file: Table,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    wait: Annotated[bool, Option(help="Without waiting, write the job's id.")] = True,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train a model on a table. Ctrl-C cancels.

    Exits with 3 if the version was stored, but held back from going live.
    """
    with terminal.connected(url) as client:
        if wait and context.obj.get("store") is False:
            terminal.announce(client.train(source(file), target=target, **context.obj), as_json)
            return
        job = client.train(source(file), target=target, wait=False, **context.obj)
        if wait:
            jobs.finish(job, as_json)
        else:
            terminal.show(job, as_json, [job["id"]])


@cli.command(cls=taking("PredictOptions"))
def predict(
    context: Context,
    model: Model,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The rows; a forecaster needs none.")
    ] = None,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="Write a .csv, .xlsx or .json file."),
    ] = STANDARD_STREAM,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Write a table's predictions as CSV."""
    if file and output.is_file() and file.is_file() and output.samefile(file):
        raise typer.BadParameter("it would replace the table itself.", param_hint="--output")
    if output.suffix.lower() in NOT_WRITTEN:
        raise typer.BadParameter("name a .csv, .xlsx or .json file.", param_hint="--output")
    format = "json" if as_json else FORMATS.get(output.suffix.lower(), "csv")
    with (
        terminal.connected(url) as client,
        client.predict_file(model, file and source(file), format, **context.obj) as pieces,
    ):
        terminal.save(pieces, output)


@cli.command(cls=taking("EvaluateOptions"))
def evaluate(
    context: Context, model: Model, file: Table, as_json: AsJson = False, url: Url = None
) -> None:
    """Score a model on labelled rows."""
    with terminal.connected(url) as client:
        terminal.show(client.evaluate(model, source(file), **context.obj), as_json)


@cli.command(cls=taking("DriftOptions"))
def drift(
    context: Context, model: Model, file: Table, as_json: AsJson = False, url: Url = None
) -> None:
    """Compare a table with a model's training rows.

    Exits with 4 if it has drifted.
    """
    with terminal.connected(url) as client:
        reply = client.drift(model, source(file), **context.obj)
    terminal.show(reply, as_json)
    if reply["drifted"]:
        raise typer.Exit(DRIFTED)


@cli.command(cls=taking("EffectsOptions"))
def effects(
    context: Context, model: Model, file: Table, as_json: AsJson = False, url: Url = None
) -> None:
    """Show how the answer moves with one column."""
    from app.cli import listings

    with terminal.connected(url) as client:
        reply = client.effects(model, source(file), **context.obj)
    terminal.show(reply, as_json, listings.of_effects(reply))


@cli.command(cls=taking("PreviewOptions"))
def columns(context: Context, file: Table, as_json: AsJson = False, url: Url = None) -> None:
    """Show a table's columns, as training would read them."""
    from app.cli import listings

    with terminal.connected(url) as client:
        reply = client.columns(source(file), **context.obj)
    terminal.show(reply, as_json, listings.of_columns(reply))
