"""All the commands, and those that concern the service itself."""

from typing import Annotated

import typer
from typer import Option

from app import __version__
from app.cli import jobs, models, monitoring, tables, terminal
from app.cli.arguments import AsJson, Url

# Plain help: with Rich it takes twice as long to appear.
cli = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
cli.add_typer(tables.cli)
cli.add_typer(models.cli)
cli.add_typer(monitoring.cli)
cli.add_typer(jobs.cli, name="jobs")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"moonfit {__version__}")
        raise typer.Exit


@cli.callback()
def moonfit(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Send a table, get a model.

    Start with `moonfit serve`. The other commands call that service, with the key in
    MOONFIT_API_KEY if it needs one.
    """


@cli.command()
def serve(
    host: Annotated[str | None, Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(show_default="8000")] = None,
    store: Annotated[str | None, Option(help="A folder, or s3://bucket/prefix.")] = None,
    workers: Annotated[int | None, Option(show_default="1")] = None,
) -> None:
    """Run the service."""
    from app import server

    server.serve(host=host, port=port, store=store, workers=workers)


@cli.command()
def health(as_json: AsJson = False, url: Url = None) -> None:
    """Check that the service and its store answer."""
    with terminal.connected(url) as client:
        reply = client.health()
    terminal.show(reply, as_json, [f"moonfit {reply['version']} answers at {client.url}"])
