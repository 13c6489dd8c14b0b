"""The field board: real plants, with no settings.

A set is a folder with `train/` and `test/`, or a folder of such cases. Each file is a run with a column `label`:
`normal`, a fault's name, or nothing for a row that is neither learned nor scored.
"""

from collections.abc import Sequence

from offnormal.benchmarks.cells import Cell, Options, Result
from offnormal.benchmarks.field import detection, naming, outlook, textbook
from offnormal.benchmarks.field.board import write_board
from offnormal.benchmarks.field.sets import find_sets
from offnormal.benchmarks.trial import fit_options

CODE = ("core", "reader", "method", "store", "api", "benchmarks/field")
WORN = ("turbofans",)


def cells(options: Options) -> list[Cell]:
    """Detection by offnormal and by three textbook methods; and naming, where faults are taught."""
    sets = find_sets(options.source)
    taught = {name: folder for name, folder in sets.items() if naming.is_taught(folder)}
    return [
        *(Cell("offnormal", detection.detect, {"source": folder}, 15, CODE, name) for name, folder in sets.items()),
        *(
            Cell(method, textbook.detect, {"source": folder, "method": method}, 2, CODE, name)
            for method in textbook.METHODS
            for name, folder in sets.items()
        ),
        *(Cell("naming", naming.named, {"source": folder}, 15, CODE, name) for name, folder in taught.items()),
    ]


def with_network(options: Options) -> list[Cell]:
    """Naming, with DMCA-BiGRUN in place of the trees."""
    settings, code = fit_options(options, 0, process_model="dmca-bigrun"), (*CODE, "nets")
    sets = {name: folder for name, folder in find_sets(options.source).items() if naming.is_taught(folder)}
    return [Cell("naming", naming.named, {"source": sets[name]} | settings, 120, code, name) for name in sets]


def study(options: Options) -> list[Cell]:
    """Each taught fault as a new one; and where nothing is taught, each occurrence of a fault from the others."""
    sets = find_sets(options.source)
    return [
        *(
            Cell("left-out", naming.left_out, {"source": folder, "fault": fault}, 15, CODE, f"{name}/{fault}")
            for name, folder in sets.items()
            for fault in naming.rivals(folder)
        ),
        *(
            Cell("by-occurrence", naming.by_occurrence, {"source": folder}, 15, CODE, name)
            for name, folder in sets.items()
            if naming.recurs(folder)
        ),
    ]


def charts(options: Options) -> list[Cell]:
    """What each chart is worth."""
    sets = find_sets(options.source)
    return [Cell("variants", detection.without_each_chart, {"source": sets[name]}, 20, CODE, name) for name in sets]


def outlooks(options: Options) -> list[Cell]:
    """Ramps on every set, and the recorded wear of those that are run to failure."""
    sets = find_sets(options.source)
    return [
        *(Cell("ramps", outlook.ramps, {"source": folder}, 10, CODE, name) for name, folder in sets.items()),
        *(Cell("wear", outlook.wear, {"source": sets[name]}, 10, CODE, name) for name in WORN if name in sets),
    ]


def publish(results: Sequence[Result], options: Options) -> str:
    return write_board(results, options.output / "board.md")
