"""Users' files to checked runs. `pipeline.py` leads through the steps."""

from offnormal.ingest.align import SAME
from offnormal.ingest.cells import drop_sentinels, is_missing, reading
from offnormal.ingest.holding import quiet_rows
from offnormal.ingest.names import channel_key, match, split_unit, unit_key
from offnormal.ingest.notes import describe
from offnormal.ingest.pipeline import read, stream
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.sources import files
from offnormal.ingest.writing import format_time, write_csv

__all__ = [
    "SAME",
    "ReadSettings",
    "channel_key",
    "describe",
    "drop_sentinels",
    "files",
    "format_time",
    "is_missing",
    "match",
    "quiet_rows",
    "read",
    "reading",
    "split_unit",
    "stream",
    "unit_key",
    "write_csv",
]
