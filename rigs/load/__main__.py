"""`make load`."""

from rigs.command import main
from rigs.load.cells import cells

if __name__ == "__main__":
    main("load", cells)
