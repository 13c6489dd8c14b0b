"""What the HTTP routes take and give, as the OpenAPI document shows it."""

from pydantic import BaseModel, ConfigDict, Field

LONGEST_SHELF = 30 * 86_400  # seconds


class Row(BaseModel):
    """The columns of rows.csv."""

    run: str
    time: str
    state: str
    fault: str
    sensors: str
    confidence: float | None
    score: float | None


class Rows(BaseModel):
    rows: list[Row]


class Status(BaseModel):
    asset: str
    state: str = Field(description="That of the newest row, or no_data where the source has gone silent")
    row: Row | None
    seen: str | None = Field(description="When the last new reading came, by the service's clock")
    open_events: int
    unacknowledged: int
    shelved_until: str | None
    shelved_for: str | None


class Assets(BaseModel):
    assets: list[Status]


class Evidence(BaseModel):
    channel: str
    measured: float | None
    expected: float | None
    deviation: float | None


class Event(BaseModel):
    id: int
    asset: str
    run: str
    onset: str
    raised: str
    cleared: str | None
    state: str
    fault: str
    sensors: str
    confidence: float | None
    evidence: list[Evidence]
    runner_up: str
    remark: str
    acknowledged: str | None
    note: str | None


class Events(BaseModel):
    events: list[Event]


class Channel(BaseModel):
    name: str
    unit: str
    words: list[str] | None = Field(description="For a state: reading i stands for word i")
    measured: list[float | None]
    expected: list[float | None]
    spread: list[float | None]


class Trend(BaseModel):
    time: list[str]
    state: list[str]
    sensors: list[str]
    score: list[float | None]
    channels: list[Channel]
    clock: str = Field(description="dated, numeric or rows")
    gap: float = Field(description="A longer step of time is a gap")
    names: list[str] = Field(description="Every channel that can be asked for")


class Model(BaseModel):
    file: str
    fingerprint: str
    channels: list[str]
    refused: str | None = Field(description="Why the file as it is now was not taken up")


class Models(BaseModel):
    models: list[Model]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=500)


class Shelf(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seconds: float = Field(gt=0, le=LONGEST_SHELF, strict=True)
    reason: str = Field("", max_length=500)


class Fault(BaseModel):
    loc: list[str | int] = Field(description="The path of the field")
    msg: str


class Refused(BaseModel):
    detail: list[Fault] | str
