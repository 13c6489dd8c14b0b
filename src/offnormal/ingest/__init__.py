"""Users' files to checked runs."""

from offnormal.ingest.names import channel_key
from offnormal.ingest.reading import describe, files, read, stream
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.writing import format_time, write_csv

__all__ = ["ReadSettings", "channel_key", "describe", "files", "format_time", "read", "stream", "write_csv"]
