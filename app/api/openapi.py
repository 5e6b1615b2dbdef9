"""OpenAPI for the routes that read their own bodies, made from the models that validate them."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field

from app.api.gateway import PROBLEM_JSON
from app.handlers.options import Options
from app.handlers.replies import BINARY, JSON, XLSX
from app.store.description import Warnings
from app.store.jobs import Job
from app.store.registry import Version
from app.tables.schema import Label

REFERENCE = "#/components/schemas/{model}"
CELL = {"type": ["number", "string", "boolean", "null"]}
RECORD = {"type": "object", "additionalProperties": CELL}
ROWS = {
    "description": "Rows as arrays or as objects; one such object; or a list for each column.",
    "anyOf": [
        {"type": "array", "minItems": 1, "items": {"type": "array", "items": CELL}},
        {"type": "array", "minItems": 1, "items": RECORD},
        RECORD,
        {"type": "object", "additionalProperties": {"type": "array", "items": CELL}},
    ],
}
CELL_FIELDS = {
    "X": ROWS,
    "X_train": ROWS | {"description": "Another name for `X`."},
    "y": {"type": "array", "items": CELL, "description": "One label for each row."},
    "y_train": {"type": "array", "items": CELL, "description": "Another name for `y`."},
    "X_test": ROWS | {"description": "Rows to predict as soon as the model is trained."},
}
JSON_TEXT = ("network", "types", "gaps", "class_weight", "monotone")
FILE = {"type": "string", "format": "binary", "contentMediaType": BINARY}
UPLOAD = {"schema": {"type": "object", "properties": {"file": FILE}, "required": ["file"]}}
FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    "application/x-ndjson",
    "application/vnd.apache.parquet",
    XLSX,
)


class ProblemDetails(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    row: int | None = None
    column: str | None = None
    choices: list[dict[str, Any]] | None = Field(None, description="Options; send any one of them.")


class TrainReply(Version):
    predictions: list[Label] | None = Field(None, description="For `X_test`.")
    probabilities: list[list[float]] | None = None


class JobReply(Job):
    result: TrainReply | None = None


class Word(BaseModel):
    word: str = Field(description="As the request spelt it.")
    contribution: float = Field(description="The answer, less that for the text without it.")


class Explanations(BaseModel):
    """Base and contributions add up to the number, or to the probability of `positive`, or among
    more than two classes to that of the predicted one."""

    columns: list[str]
    base: list[float] = Field(description="For each row, the answer for a typical one.")
    contributions: list[list[float]] = Field(description="For each row, one for each column.")
    words: list[dict[str, list[Word]]] | None = Field(
        None, description="For each row and text column, the words that moved the answer most."
    )


class PredictReply(BaseModel):
    model: str
    version: int
    classes: list[Label] | None = None
    rows: list[int] | None = Field(None, description="If a file's rows were skipped: the others.")
    predictions: list[Label]
    probabilities: list[list[float]] | None = Field(None, description="In the order of `classes`.")
    intervals: list[tuple[float, float]] | None = Field(None, description="With `coverage`.")
    quantiles: list[list[float]] | None = Field(None, description="In the order asked for.")
    explanations: Explanations | None = Field(None, description="With `explain`.")
    threshold: float | None = Field(None, description="The request's, or else the model's own.")
    kept: dict[str, list[Label | None]] | None = Field(None, description="With `keep`.")
    column_names: dict[str, Any] | None = Field(None, description="With `column_names`.")
    positive: Label | None = Field(None, description="What `threshold` and `explain` speak of.")
    warnings: Warnings


def errors(media_type: str, body: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    content = {media_type: {"schema": body.model_json_schema()}}
    return {
        "4XX": {"description": "What is wrong with the request.", "content": content},
        503: {"description": "The store, a worker or the cluster failed.", "content": content},
    }


PROBLEMS = errors(PROBLEM_JSON, ProblemDetails)


def json_body(model: type[BaseModel], examples: dict[str, Any]) -> dict[str, Any]:
    shown = {title: {"value": body} for title, body in examples.items()}
    content = {JSON: {"schema": schema_of(model), "examples": shown}}
    return {"required": True, "content": content}


def takes_table(options: type[Options], examples: dict[str, Any]) -> dict[str, Any]:
    """A JSON body with the options in it, or a file with the options in the query."""
    content = json_body(options, examples)["content"]
    schema = content[JSON]["schema"]
    schema.pop("required", None)  # the query may give them
    names = [name for name in CELL_FIELDS if name.removesuffix("_train") in options.cell_fields]
    schema["properties"] = {name: CELL_FIELDS[name] for name in names} | schema["properties"]
    return takes_file(options, FILE_TYPES, content)


def takes_file(
    options: type[Options], media_types: tuple[str, ...], first: dict[str, Any]
) -> dict[str, Any]:
    parameters = [
        {
            "name": name,
            "in": "query",
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in query_schemas(options).items()
    ]
    files = {media_type: {"schema": FILE} for media_type in media_types}
    content = first | {"multipart/form-data": UPLOAD} | files
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def query_schemas(model: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """A model's fields as a URL gives them: never null, and objects as JSON text."""
    schemas = {}
    for name, field in schema_of(model)["properties"].items():
        schema = field.pop("anyOf", [{}])[0] | field
        schema.pop("default", None)  # /docs would send it, beside the body's own value
        schemas[name] = (
            {"type": "string", "description": "JSON text."} if name in JSON_TEXT else schema
        )
    return schemas


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template=REFERENCE)
    schema.pop("$defs", None)  # `complete` adds them
    return schema


def complete(app: FastAPI, *nested: type[BaseModel]) -> None:
    """Add what FastAPI cannot see: the bearer key, and the models inside those bodies."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        components["schemas"] |= {model.__name__: schema_of(model) for model in nested}
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
