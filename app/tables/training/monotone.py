"""The option `monotone`, checked against the columns as they were read."""

from collections.abc import Mapping

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.schema import Schema
from app.tables.sheet import Header


def read_monotone(signs: Mapping[str, int], schema: Schema) -> dict[str, int]:
    """The constraints by the schema's own names. A sign of 0 is none."""
    header, constraints = Header([each.name for each in schema.inputs]), {}
    for name in filter(signs.get, signs):
        feature = schema.inputs[header.require(name, "monotone")]
        if len(schema.classes or ()) > 2:
            problem = "the target has more than two classes"
        elif feature.exposure:
            problem = "it is the exposure, which multiplies the prediction"
        elif feature.kind in ("category", "text"):
            problem = f"its type is {feature.kind}, which has no order. `types` overrules this"
        else:  # a model that ignores the column obeys too
            constraints[feature.name] = signs[name]
            continue
        detail = f"`monotone` cannot hold for {quote(name)}: {problem}."
        raise BadInput("invalid_monotone", detail, column=feature.name)
    return constraints
