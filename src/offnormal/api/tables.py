"""A stream of verdicts as pieces of the tables that have a line for each row."""

from collections.abc import Collection, Iterable, Iterator

import polars as pl

from offnormal.api.ageing import Ageing
from offnormal.api.repair import Repairer
from offnormal.core.run import Clock, Run
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.report.tables import Repaired, Style, ageing_table, expected_table, repaired_table, rows_table

ROWS, EXPECTED, REPAIRED, AGEING, CORRECTED = "rows.csv", "expected.csv", "repaired.csv", "ageing.csv", "corrected.csv"
HISTORY = "history.csv"  # of a job with a state


def pieces(
    model: Diagnoser, pairs: Iterable[tuple[Run, Verdicts]], names: Collection[str], typed: Clock | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The pieces of the tables with these names, in order. They are text, or else real values on the clock `typed`."""
    schema, ageing = model.schema, Ageing(model) if AGEING in names or CORRECTED in names else None
    repairer = Repairer(schema, ageing.block if ageing else 1)

    def style(run: Run) -> Style:
        return Style(typed or run.clock, typed is not None)

    def mended(released: Iterable[Repaired]) -> Iterator[tuple[str, pl.DataFrame]]:
        for piece in released:
            if REPAIRED in names:
                yield REPAIRED, repaired_table(piece, style(piece.run))
            if ageing:
                aged = ageing.measure(piece)
                if AGEING in names:
                    yield AGEING, ageing_table(aged, schema, style(piece.run))
                if CORRECTED in names:
                    yield CORRECTED, repaired_table(ageing.correct(piece, aged), style(piece.run))

    for chunk, verdicts in pairs:
        if ROWS in names:
            yield ROWS, rows_table(chunk.name, schema, verdicts, style(chunk))
        if EXPECTED in names:
            yield EXPECTED, expected_table(chunk, verdicts, style(chunk))
        if ageing or REPAIRED in names:
            yield from mended(repairer.add(chunk, verdicts))
    yield from mended(repairer.close())
