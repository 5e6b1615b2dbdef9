"""The commands for stored models."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option
from typer import TyperException as Failure

from app.cli import terminal
from app.cli.arguments import AsJson, Model, Url, Version
from app.cli.flags import taking
from app.cli.terminal import STANDARD_STREAM

cli = typer.Typer()


@cli.command()
def models(as_json: AsJson = False, url: Url = None) -> None:
    """List the models."""
    from app.cli import listings

    with terminal.connected(url) as client:
        listed = client.models()
    if listed or as_json:
        terminal.show({"models": listed}, as_json, listings.of_models(listed))
    else:
        terminal.tell("No models yet. Train one: moonfit train FILE --target COLUMN")


@cli.command()
def versions(model: Model, as_json: AsJson = False, url: Url = None) -> None:
    """List a model's versions."""
    from app.cli import listings

    with terminal.connected(url) as client:
        listed = client.versions(model)
    terminal.show({"versions": listed}, as_json, listings.of_versions(listed))


@cli.command()
def describe(
    model: Model, version: Version = None, as_json: AsJson = False, url: Url = None
) -> None:
    """Show a version's report, and the model's history."""
    from app.cli import listings

    with terminal.connected(url) as client:
        report = client.describe(model, version=version)
    terminal.show(report, as_json, listings.of_version(report))


@cli.command()
def promote(
    model: Model,
    version: Annotated[int, Argument(metavar="VERSION", help="Newer or older.")],
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Make a version the live one."""
    with terminal.connected(url) as client:
        report = client.promote(model, version)
    terminal.show(report, as_json, [f"Version {version} of {model} is live."])


@cli.command()
def export(
    model: Model,
    format: Annotated[str, Option(help="moonfit or onnx.")] = "moonfit",
    version: Version = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="By default, MODEL-VERSION.FORMAT; - for standard output.",
        ),
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Save a model as a file."""
    if output == STANDARD_STREAM and sys.stdout.isatty():
        raise Failure("A model file is binary. Redirect it, or name a file with --output.")
    with terminal.connected(url) as client:
        version = client.describe(model, version=version)["version"]
        file = output or Path(f"{model}-{version}.{format}")
        if not output and file.exists():
            raise Failure(f"{file} exists. To replace it, name it with --output.")
        terminal.save([client.export(model, format=format, version=version)], file)
    if file != STANDARD_STREAM:
        saved = {"model": model, "version": version, "format": format, "file": str(file)}
        terminal.show(saved, as_json, [str(file)])


@cli.command("import", cls=taking("ImportOptions"))
def import_(
    context: Context,
    model: Model,
    file: Annotated[Path, Argument(metavar="FILE", help="An exported file; - for standard input.")],
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store an exported file as a model's next version.

    Exits with 3 if the version was stored, but held back from going live.
    """
    with terminal.connected(url) as client:
        report = client.import_model(model, terminal.source(file), **context.obj)
    terminal.announce(report, as_json)


@cli.command()
def delete(
    model: Model,
    version: Annotated[int | None, Option(metavar="N", help="By default, every version.")] = None,
    keep_model: Annotated[
        bool | None, Option(help="Refuse a version that is the last one, as by default.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask, even on a terminal.")] = False,
    url: Url = None,
) -> None:
    """Delete a model, or one version of it."""
    what = f"{'every version' if version is None else f'version {version}'} of {model}"
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete {what}?", abort=True, err=True)
    with terminal.connected(url) as client:
        client.delete(model, version=version, keep_model=keep_model)
    terminal.tell(f"Deleted {what}.")


@cli.command()
def series(
    model: Model,
    index: Annotated[int, Option(metavar="N", help="The series' place, by name.")] = 0,
    version: Version = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show one series of a forecaster."""
    from app.cli import listings

    with terminal.connected(url) as client:
        reply = client.series(model, index=index, version=version)
    terminal.show(reply, as_json, listings.of_series(reply))
