"""Track: rows to events."""
