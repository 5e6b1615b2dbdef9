"""Tables as people save them, turned into the typed matrix that `core` works on.

    bytes --read_json, read_file--> Sheet --read_for_training--> Schema + Table + Target
                                    Sheet --read_for_prediction--> Table

`formats` only split cells. Types are decided in `infer_types`, and cells are read in `kinds`,
once for all formats.
"""

from app.tables.changes import reading_change
from app.tables.for_prediction import read_for_evaluation, read_for_prediction
from app.tables.for_preview import read_for_preview
from app.tables.for_training import Dataset, read_for_training
from app.tables.formats.files import read_file, to_utf8
from app.tables.formats.json_rows import read_json
from app.tables.schema import Schema
from app.tables.sheet import Sheet, from_columns, from_matrix

__all__ = [
    "Dataset",
    "Schema",
    "Sheet",
    "from_columns",
    "from_matrix",
    "read_file",
    "read_for_evaluation",
    "read_for_prediction",
    "read_for_preview",
    "read_for_training",
    "read_json",
    "reading_change",
    "to_utf8",
]
