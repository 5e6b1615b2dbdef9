"""Import and export: opening an uploaded model file, and turning a stored one into ONNX."""

from app.handlers.payload import Payload
from app.store import modelfile


def open_model_file(payload: Payload) -> modelfile.Trained:
    name = f"The file {payload.filename[:100]!r}" if payload.filename else "The uploaded file"
    return modelfile.decode(payload.read(), name)


def to_onnx(payload: Payload, threshold: float | None) -> bytes:
    from app import onnx  # few processes need it, and it is slow to import

    trained = modelfile.decode(payload.read(), "The stored file")
    schema, positive = trained.schema, trained.description.positive_index
    return onnx.export(trained.model, schema.used, schema.classes, positive, threshold)
