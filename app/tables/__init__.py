"""Tables as people save them, turned into the typed matrix that `core` works on.

    bytes --read_json, read_file--> Sheet --read_for_training--> Schema + Table + Target
                                    Sheet --read_for_prediction--> Table

formats    split a file into cells and find its table, or write a reply; they know no types
cells      the grammars of one cell: its spelling, amounts and times
kinds      for each type of column, how it is recognised and how it is read, in any format
training   what only a training needs: the choice of types, labels, weights and keys
"""

from app.tables.formats.detect import read_file, to_utf8
from app.tables.formats.json import read_json
from app.tables.read import read_for_prediction, read_known_labels
from app.tables.schema import Schema
from app.tables.sheet import Sheet, from_columns, from_matrix
from app.tables.training.dataset import Dataset, read_for_training
from app.tables.training.preview import read_for_preview

__all__ = [
    "Dataset",
    "Schema",
    "Sheet",
    "from_columns",
    "from_matrix",
    "read_file",
    "read_for_prediction",
    "read_for_preview",
    "read_for_training",
    "read_json",
    "read_known_labels",
    "to_utf8",
]
