"""Opening a model file that comes in, and converting one that goes out."""

from app.errors import BadInput, missing_extra
from app.store import modelfile
from app.store.description import Description
from app.work.payload import Payload


def inspect(payload: Payload) -> Description:
    name = f"The file {payload.filename[:100]!r}" if payload.filename else "The uploaded file"
    return modelfile.decode(payload.read(), name).description


def to_onnx(payload: Payload) -> bytes:
    try:
        from app import onnx
    except ImportError:
        raise BadInput("missing_extra", missing_extra("onnx", "ONNX export")) from None
    trained = modelfile.decode(payload.read(), "The stored file")
    return onnx.export(trained.model, trained.schema.categories, trained.schema.classes)
