"""Files that are known not to be tables. They are refused by name, before their bytes are taken for delimited text."""

import re

from offnormal.reader.formats.file import File
from offnormal.reader.table import NotData

SUFFIXES = ()

_BEGINNINGS = {
    r'\[\s*(\{|\[|")|\{\s*("|\'|$)': "JSON, but not one sound record on each line",
    r"<[?!a-zA-Z][^\n]*>\s*<": "XML or HTML",
    r"%PDF": "a PDF document",
    r"PK\x03\x04": "a zip archive or a workbook",
    r".PNG": "an image",
    r"MATLAB \d": "a MATLAB file",
    r"TDSm": "a TDMS file",
}


def open_table(file: File) -> None:
    start = "".join(file.text.first_lines[:3]).lstrip()[:500]
    if start.startswith("SQLite format"):
        raise NotData(
            f"{file.path} is an SQLite database. Give a .sql file with a query, and set database under [read]."
        )
    for beginning, name in _BEGINNINGS.items():
        if re.match(beginning, start):
            raise NotData(f"{file.path} is {name}. Export it as CSV, JSON Lines, Excel or Parquet.")
