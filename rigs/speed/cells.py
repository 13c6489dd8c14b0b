"""What is timed, and on how much data."""

from functools import partial
from itertools import product
from typing import Any

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.process import QUICK_FAULTS
from offnormal.benchmarks.trial import fit_options
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from rigs.command import WHOLE_PRODUCT
from rigs.speed import commands, files, fleet, functions, growth, rows

_cell = partial(Cell, code=WHOLE_PRODUCT)


def cells(options: Options) -> list[Cell]:
    source, quick = catalog.locate("te-braatz", options.source), options.quick
    plain = {"source": source, "fit": fit_options(options, 0)}
    taught = plain | {"faults": QUICK_FAULTS if quick else FAULTS_17}
    rounds, times = {"rounds": 1 if quick else 3}, {"times": 2 if quick else 10}
    long, forms = {"rows": 5000 if quick else 5_000_000}, {"rows": 3000 if quick else 1440 * files.FILES}
    return [
        _cell("rows-process", rows.rows_a_second, taught | rounds | {"watch": "process"}, 90),
        _cell("rows-default", rows.rows_a_second, taught | rounds | {"watch": "both"}, 40),
        _cell("one-row", rows.one_row, taught | rounds, 5),
        _cell("dmca-bigrun", rows.one_window, {"source": source, "name": "dmca-bigrun", "calls": 5 if quick else 300}),
        _cell("mam-net", rows.one_window, {"source": source, "name": "mam-net", "calls": 2 if quick else 10}, 15),
        _cell("long-file", files.long_file, plain | long, 70),
        _cell("long-file-faults", files.long_file, taught | long, 120),
        _cell("file-forms", files.file_forms, plain | forms | rounds, 80),
        _cell("later-start", files.later_start, taught | rounds, 10),
        _cell("first-start", files.first_start, taught, 30),
        _cell("first-fit", files.first_fit, {"source": source}, 60),
        *_every_interface(options),
        _cell("fit-rows", growth.more_rows, plain | times, 40),
        _cell("fit-channels", growth.more_channels, plain | times, 60),
        _cell("install", growth.plain_install, {}, 2),
        _cell("help", growth.help_page, {}, 1),
        _cell("fleet", fleet.fleet, {"assets": 4 if quick else 20}, 120),
    ]


def _every_interface(options: Options) -> list[Cell]:
    """Each command and public function, on a short and a long file of two plants that have little in common."""
    fit = fit_options(options, 0)
    plants: dict[str, dict[str, Any]] = {
        "tennessee": {"source": catalog.locate("te-braatz", options.source), "fit": fit},
        "chiller": {"name": "chiller", "fit": fit},
    }
    sizes = {"small": 2000} if options.quick else {"small": 2000, "large": 200_000}
    interfaces = {"commands": commands.on_a_file, "functions": functions.on_a_file}
    return [
        *(
            _cell(f"{interface}-{plant}-{size}", interfaces[interface], plants[plant] | {"rows": sizes[size]}, 30)
            for interface, plant, size in product(interfaces, plants, sizes)
        ),
        _cell("commands-without-data", commands.without_a_file, plants["chiller"], 20),
        *(_cell(f"monitor-{plant}", functions.monitor, data, 5) for plant, data in plants.items()),
        _cell("classifiers", functions.classifiers, {"count": 24 if options.quick else 500}, 30),
    ]
