"""The commands for a model in production."""

from typing import Annotated

import typer
from typer import Argument, Context, Option

from app.cli import terminal
from app.cli.arguments import IN_TROUBLE, AsJson, Model, Table, Url
from app.cli.flags import taking

cli = typer.Typer()


@cli.command(cls=taking("OutcomeOptions"))
def outcomes(
    context: Context, model: Model, file: Table, as_json: AsJson = False, url: Url = None
) -> None:
    """Join true labels to logged predictions."""
    with terminal.connected(url) as client:
        reply = client.outcomes(model, terminal.source(file), **context.obj)
    terminal.show(
        reply, as_json, [f"{reply['matched']:,} matched, {reply['unmatched']:,} did not."]
    )


@cli.command()
def monitor(
    model: Model,
    by: Annotated[str, Option(metavar="day|week|month", help="The length of a period.")] = "day",
    since: Annotated[str | None, Option(metavar="DATE", help="The first day, in UTC.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show whether a model is used, and still right.

    Exits with 5 if it has drifted or decayed.
    """
    with terminal.connected(url) as client:
        reply = client.monitor(model, by=by, since=since)
    terminal.show(reply, as_json)
    if reply["verdict"] in ("drifted", "decayed"):
        raise typer.Exit(IN_TROUBLE)


@cli.command()
def threshold(
    model: Model,
    value: Annotated[str, Argument(metavar="PROBABILITY", help="From 0 to 1, or `none`.")],
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Set the probability from which a model flags a row."""
    try:
        chosen = None if value.lower() == "none" else float(value)
    except ValueError:
        raise typer.BadParameter("give a number, or `none`.", param_hint="PROBABILITY") from None
    with terminal.connected(url) as client:
        report = client.set_threshold(model, chosen)
    rule = "its likeliest class" if chosen is None else f"{report['positive']!r} from {chosen:g}"
    terminal.show(report, as_json, [f"{model} predicts {rule}."])
