"""Users' files, queries and live samples to rows.

`pipeline.py` leads through the steps for files, and `feed.py` for samples.
"""

from offnormal.reader.cells import reading
from offnormal.reader.describing import describe
from offnormal.reader.feed import CAUSES, Feed, Taken
from offnormal.reader.formats.database import NoNewRows, is_query
from offnormal.reader.formats.sources import files
from offnormal.reader.names import channel_key, match, split_unit, units_differ
from offnormal.reader.pipeline import read, stream, streams
from offnormal.reader.rows.resample import quiet_rows
from offnormal.reader.samples import BadSample, Sample, SampleReader
from offnormal.reader.settings import ReadSettings
from offnormal.reader.time.clock import format_time, time_text, to_datetime
from offnormal.reader.writing import write_csv

__all__ = [
    "CAUSES",
    "BadSample",
    "Feed",
    "NoNewRows",
    "ReadSettings",
    "Sample",
    "SampleReader",
    "Taken",
    "channel_key",
    "describe",
    "files",
    "format_time",
    "is_query",
    "match",
    "quiet_rows",
    "read",
    "reading",
    "split_unit",
    "stream",
    "streams",
    "time_text",
    "to_datetime",
    "units_differ",
    "write_csv",
]
