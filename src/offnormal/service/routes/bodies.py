"""What the HTTP routes take and give, as the OpenAPI document shows it."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from offnormal.service.settings import AssetName

LONGEST_SHELF = 30 * 86_400  # seconds
LARGEST_ID = 2**63 - 1

Name = Annotated[AssetName, Path(description="1 to 100 printable characters, without a slash")]
Count = Annotated[int, Query(ge=1, le=10_000)]
Before = Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="An id, to page back")]
Time = str | StrictInt | StrictFloat | None  # as in a sample


class Row(BaseModel):
    """The columns of rows.csv."""

    run: str
    time: str
    state: str
    fault: str
    sensors: str
    confidence: float | None
    score: float | None
    outside: str = ""


class RowList(BaseModel):
    rows: list[Row]


class AnswerBody(RowList):
    dropped: dict[str, int] = Field(description="The samples and values that went into no row, by cause")


class EstimateBody(BaseModel):
    time: str
    values: dict[str, float | None] = Field(description="By channel: what it should have read")
    spread: dict[str, float | None] = Field(description="The standard deviation of that")


class Expected(BaseModel):
    rows: list[EstimateBody]


class Status(BaseModel):
    asset: str
    state: str = Field(
        description="That of the newest row, but never normal while a fault is open; no_data where the source is silent"
    )
    row: Row | None
    seen: str | None = Field(description="When the last new reading came, by the service's clock")
    dropped: dict[str, int] = Field(description="The samples and values that went into no row so far, by cause")
    missing: list[str] = Field(description="The channels that have given no reading in the last 30 running rows")
    open_events: int
    unacknowledged: int
    shelved_until: str | None
    shelved_for: str | None


class NoticeBody(BaseModel):
    channel: str
    unit: str
    since: str
    size: float | None = Field(description="Reading less expected")
    rate: float | None = Field(description="For each second, or each unit of an undated model's time")
    limit: float | None = Field(description="The size at which it alarms")
    time_to_limit: float | None = Field(description="In that unit of time; null unless it surely grows")
    soonest: float | None
    latest: float | None
    urgent: float | None = Field(description="The size that is urgent")
    time_to_urgent: float | None
    urgent_soonest: float | None
    urgent_latest: float | None
    kind: str = Field(description="level; or response, where the sizes are shares of a sensor's healthy response")
    in_alarm: bool = Field(description="Whether it is the outlook of an open event")
    outlook: str = Field(description="The rate and the times, in words")


class AssetDetail(Status):
    notices: list[NoticeBody]


class AssetList(BaseModel):
    assets: list[Status]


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
    seconds: float | None = Field(None, description="In a unit of a numeric clock, where that is known")
    gap: float = Field(description="A longer step of time is a gap")
    names: list[str] = Field(description="Every channel that can be asked for")


class Me(BaseModel):
    name: str | None = Field(description="The token's name; null where the service has no token")
    role: str


class Shelf(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seconds: float = Field(gt=0, le=LONGEST_SHELF, strict=True)
    reason: str = Field("", max_length=500)


class Fault(BaseModel):
    loc: list[str | int] = Field(description="The path of the field")
    msg: str


class Refused(BaseModel):
    detail: list[Fault] | str
