"""Names of columns, as people and tools spell them."""

import unicodedata


def channel_key(name: str) -> str:
    """The form in which names are matched: without letter case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
