"""Cells to channels: what each column of a table is for, and its numbers."""
