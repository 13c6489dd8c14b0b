"""How networks are trained."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Training:
    """The options that every trained network shares."""

    epochs: int | None = None  # at most this many; None is the architecture's own number
    seed: int = 0
    device: str = "auto"  # CUDA, then MPS, then the CPU
    checkpoints: Path | None = None  # a folder from which an interrupted fit resumes
    progress: bool = False  # draw a bar on standard error
