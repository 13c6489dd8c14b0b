"""Users' text, made safe for a terminal."""

import re


def printable(line: str) -> str:
    """Without control characters, which could move the cursor or set the window's title."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line)
