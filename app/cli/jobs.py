"""The commands for trainings under way, and those that have ended."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

from app.cli import terminal
from app.cli.arguments import AsJson, Url

if TYPE_CHECKING:
    from moonfit import Job

cli = typer.Typer(invoke_without_command=True)

Id = Annotated[str, Argument(metavar="ID", help="The job's id.")]
Limit = Annotated[int | None, Option(metavar="N", show_default="100")]


@cli.callback()
def jobs(context: Context, limit: Limit = None, as_json: AsJson = False, url: Url = None) -> None:
    """List, show, wait for and cancel trainings."""
    # `jobs --url URL cancel ID` must not go to the default service.
    context.default_map = {context.invoked_subcommand or "": context.params}
    if context.invoked_subcommand is None:
        list_(limit, as_json, url)


@cli.command("list")
def list_(limit: Limit = None, as_json: AsJson = False, url: Url = None) -> None:
    """List the jobs, newest first, as `moonfit jobs` does."""
    from app.cli import listings

    with terminal.connected(url) as client:
        listed = client.jobs(limit=limit)
    terminal.show({"jobs": listed}, as_json, listings.of_jobs(listed))


@cli.command()
def show(id: Id, as_json: AsJson = False, url: Url = None) -> None:
    """Show a job as it stands, with its report or its error."""
    from app.cli import listings

    with terminal.connected(url) as client:
        job = client.job(id)
    terminal.show(job, as_json, listings.of_job(job))


@cli.command()
def wait(id: Id, as_json: AsJson = False, url: Url = None) -> None:
    """Wait for a job, and end as `moonfit train` does. Ctrl-C cancels it."""
    with terminal.connected(url) as client:
        finish(client.job(id), as_json)


@cli.command()
def cancel(id: Id, as_json: AsJson = False, url: Url = None) -> None:
    """Cancel a job, unless it has ended or is storing its model."""
    from app.cli import listings

    with terminal.connected(url) as client:
        job = client.cancel(id)
    terminal.show(job, as_json, listings.of_jobs([job]))


def finish(job: Job, as_json: bool) -> None:
    try:
        report = job.wait()
    except KeyboardInterrupt:
        if job["status"] != "succeeded":
            terminal.tell("Cancelled.")
            raise
        report = job.wait()  # it was too late to stop
    terminal.announce(report, as_json)
