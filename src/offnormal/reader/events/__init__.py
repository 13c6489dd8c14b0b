"""Event logs, and the labels that their intervals give to rows."""
