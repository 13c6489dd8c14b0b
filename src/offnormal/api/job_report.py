"""The report of a job. Whichever rows the job was given, its headline tells how the asset stands in its record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from offnormal.core.verdict import Event
from offnormal.report import Report
from offnormal.report.findings import Banner
from offnormal.report.words import count, diagnosis, listing, moment

if TYPE_CHECKING:
    from offnormal.asset.standing import Standing


class JobReport(Report):
    standings: Sequence["Standing"] = ()  # of its assets, once all rows are judged; none without a state
    stalled = False  # whether the job brought no row that is newer than the record's

    def headline(self) -> Banner:
        banner, unshown, remarks = super().headline(), self._unshown(), self.remarks()
        if unshown:
            own = [f"In these rows: {banner.headline}.", *banner.sentences] if self.cases() else []
            headline = f"{count(len(unshown), 'fault event')} from other rows still open"
            return Banner(unshown[-1][1].state, headline, [*remarks, *(own or ["These rows do not end it."])])
        if remarks and banner.tone in ("normal", "off"):
            doubt = "no new row has come" if self.stalled else "some channels are not watched"
            return Banner("caution", f"No fault found, but {doubt}", [*remarks, *banner.sentences])
        return Banner(banner.tone, banner.headline, [*banner.sentences, *remarks])

    def remarks(self) -> list[str]:
        """What the record knows, and these rows do not show."""
        still_open = [
            f"Still open on {one.asset} since {moment(event.onset, one.clock)}, {event.severity}: {diagnosis(event)}."
            for one, event in self._unshown()
        ]
        blind = [f"{one.asset} has no readings of {listing(one.missing, 4)}." for one in self.standings if one.missing]
        stalled = ["No row is newer than those of earlier jobs. Check that the export still runs."] * self.stalled
        return still_open + blind + stalled

    def _unshown(self) -> list[tuple["Standing", Event]]:
        shown = {case.event.id for case in self.cases() if case.event.cleared is None}
        return [(one, event) for one in self.standings for event in one.events if event.id not in shown]
