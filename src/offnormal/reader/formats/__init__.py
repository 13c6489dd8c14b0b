"""Bytes to cells: each kind of file, and each kind of frame, as a `Table`.

A format is a module with two names, and a line in `sources.FORMATS`:

- `SUFFIXES` are the endings by which its files are found in a folder.
- `open_table(file)` gives the table in a `File`, or None if the file is of another format.
"""
