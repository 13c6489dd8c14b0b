"""`make chaos`."""

from rigs.chaos.cells import cells
from rigs.command import main

if __name__ == "__main__":
    main("chaos", cells)
