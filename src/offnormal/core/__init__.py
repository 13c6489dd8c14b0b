"""Records that every package shares, and errors."""
