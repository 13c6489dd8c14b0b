"""Bytes to cells: each kind of file, and each kind of frame, as a `Table`."""
