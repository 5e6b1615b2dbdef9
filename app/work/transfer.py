"""Opening a model file that comes in, and converting one that goes out."""

from app.store import modelfile
from app.work.payload import Payload


def inspect(payload: Payload) -> modelfile.Trained:
    name = f"The file {payload.filename[:100]!r}" if payload.filename else "The uploaded file"
    return modelfile.decode(payload.read(), name)


def to_onnx(payload: Payload) -> bytes:
    from app import onnx  # few processes need it, and it is slow to import

    trained = modelfile.decode(payload.read(), "The stored file")
    return onnx.export(trained.model, trained.schema.used, trained.schema.classes)
