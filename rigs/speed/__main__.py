"""`make speed`."""

from rigs.command import main
from rigs.speed.cells import cells

if __name__ == "__main__":
    main("speed", cells)
