"""What every receiver of announcements does, and how it fails."""

from typing import Protocol

PATIENCE = 10.0  # seconds for one post, however its answer trickles
OBJECTIONS = (400, 413, 415, 422)  # HTTP's answers to this one message


class Undelivered(Exception):
    """Its text holds no secret. With `refused`, the same message would fail again."""

    def __init__(self, cause: str, refused: bool = False, delay: float = 0.0) -> None:
        super().__init__(cause)
        self.refused, self.delay = refused, delay


class Receiver(Protocol):
    most: int  # messages in one `send`

    async def send(self, messages: list[str]) -> None:
        """Return only when the receiver has them, or raise `Undelivered`."""
