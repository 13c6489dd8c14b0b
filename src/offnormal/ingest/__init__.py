"""Users' files to checked runs."""
