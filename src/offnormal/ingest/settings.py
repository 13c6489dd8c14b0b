"""The `[read]` settings: each overrides one assumption."""

from pydantic import BaseModel, ConfigDict


class ReadSettings(BaseModel):
    """How to read data files. Whatever is left unset is worked out from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    label_column: str | None = None
    healthy: str | None = None
