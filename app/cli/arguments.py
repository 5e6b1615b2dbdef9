"""The arguments that several commands take, and the exit statuses that they share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

HELD_BACK, DRIFTED, IN_TROUBLE = 3, 4, 5

Table = Annotated[
    Path,
    Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or JSON rows; - for standard input."),
]
Model = Annotated[str, Argument(metavar="MODEL", help="The model's name.")]
Version = Annotated[int | None, Option(metavar="N", help="By default, the live version.")]
AsJson = Annotated[bool, Option("--json", help="Write JSON, for scripts.")]
Url = Annotated[
    str | None,
    Option("--url", metavar="URL", help="The service; by default MOONFIT_URL, or the local one."),
]
