"""An episode lasts while some fault is the best class. It has one cause, so its evidence adds up from its first row."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel

GRACE, LONGEST = 10.0, 1000.0  # means over an episode start with this many good rows, and remember at most this many
REIGN = 60  # rows after which a class that loses the lead has been succeeded, and was no early guess


def start() -> Array:
    """The episode's age, the best class, the rows for which it has been so, and the rows since health was."""
    return np.zeros(4, np.int64)


@kernel
def lengthen(episode: Array, best: int) -> tuple[int, float]:
    """Count a row. Returns the age, which is 0 in health, and the row's weight in a mean over the episode."""
    succeeded = best != episode[1] and episode[2] > REIGN
    episode[0] = 0 if best == 0 else 1 if succeeded else episode[0] + 1
    episode[1], episode[2] = best, episode[2] + 1 if best == episode[1] else 1
    episode[3] = episode[3] + 1 if best else 0
    return episode[0], 1 / min(episode[0] + GRACE, LONGEST)
