"""What is timed, and on how much data."""

from functools import partial

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.process import QUICK_FAULTS
from offnormal.benchmarks.trial import fit_options
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from rigs.command import WHOLE_PRODUCT
from rigs.speed import files, fleet, growth, rows


def cells(options: Options) -> list[Cell]:
    source, quick = catalog.locate("te-braatz", options.source), options.quick
    sizes = {"source": source, "fit": fit_options(options, 0)}
    data = sizes | {"faults": QUICK_FAULTS if quick else FAULTS_17}
    timed, times = data | {"rounds": 1 if quick else 3}, 2 if quick else 10
    cell = partial(Cell, code=WHOLE_PRODUCT)
    return [
        cell("rows-process", rows.rows_a_second, timed | {"watch": "process"}, 90),
        cell("rows-default", rows.rows_a_second, timed | {"watch": "both"}, 40),
        cell("one-row", rows.one_row, timed, 5),
        cell(
            "dmca-bigrun", rows.one_window, {"source": source, "name": "dmca-bigrun", "calls": 5 if quick else 300}, 5
        ),
        cell("mam-net", rows.one_window, {"source": source, "name": "mam-net", "calls": 2 if quick else 10}, 15),
        *files.cells(options),
        cell("fit-rows", growth.more_rows, sizes | {"times": times}, 40),
        cell("fit-channels", growth.more_channels, sizes | {"times": times}, 60),
        cell("install", growth.plain_install, {}, 2),
        cell("help", growth.help_page, {}, 1),
        cell("fleet", fleet.fleet, {"assets": 4 if quick else 20}, 120),
    ]
