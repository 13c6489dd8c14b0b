"""Users' files to checked runs. `pipeline.py` leads through the steps."""

from offnormal.reader.align import SAME
from offnormal.reader.cells import drop_sentinels, is_missing, reading
from offnormal.reader.holding import quiet_rows
from offnormal.reader.names import channel_key, match, split_unit, unit_key
from offnormal.reader.notes import describe
from offnormal.reader.pipeline import read, stream
from offnormal.reader.settings import ReadSettings
from offnormal.reader.sources import files
from offnormal.reader.writing import format_time, write_csv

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
