"""How much one request may ask for. Each field is also a setting."""

from pydantic import BaseModel, PositiveFloat, PositiveInt

MIB = 2**20


class Limits(BaseModel):
    max_train_bytes: PositiveInt = 512 * MIB
    max_predict_bytes: PositiveInt = 512 * MIB
    max_test_bytes: PositiveInt = 128 * MIB
    max_cells: PositiveInt = 50_000_000
    max_rows: PositiveInt = 10_000_000
    max_columns: PositiveInt = 10_000
    max_classes: PositiveInt = 1_000
    max_parameters: PositiveInt = 50_000_000
    max_work: PositiveFloat = 1e14
    max_explain_work: PositiveFloat = 1e9

    def for_forecasts(self) -> Limits:
        """Series have few columns and are sampled to train on, so their tables may be longer."""
        raised = ("max_rows", "max_cells", "max_train_bytes")
        return self.model_copy(update={name: 4 * getattr(self, name) for name in raised})
