"""Samples as they are sent."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema


class Refusal(Exception):
    """A request that changes nothing. `field` is the path of the value at fault."""

    def __init__(self, cause: str, *field: str | int, status: int = 422) -> None:
        super().__init__(f"{'.'.join(map(str, field))}: {cause}" if field else cause)
        self.cause, self.field, self.status = cause, field, status


class Sample(BaseModel):
    """Their types are checked by the reader, which knows the model and so can say what it needs."""

    time: Annotated[Any, WithJsonSchema({"type": ["string", "number"]})] = Field(
        description="ISO 8601 or seconds since 1970; for a model learned from undated files, their kind of number"
    )
    values: dict[str, Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]] = Field(
        description="By channel: a number, a state's word, or null for missing data. Other names are ignored"
    )


class Batch(BaseModel):
    samples: list[Sample] = Field(fail_fast=True)
