"""The order of a fleet's page, and which units are unlike their sisters."""

import numpy as np
import pytest
from playwright.sync_api import expect

from offnormal.core.run import Schema
from offnormal.fleet.ranking import RankedAsset, write_ranking
from offnormal.fleet.sisters import departures, profile_of


def test_the_one_urgent_asset_leads_a_dated_page(page, tmp_path):
    seen = {"latest": "2024-03-01 06:00", "end": 1709272800.0, "problem": "leak"}
    warned = [RankedAsset(f"a{n}", "process_fault", severity="warning", share_in_alarm=0.9, **seen) for n in range(12)]
    urgent = RankedAsset("z", "sensor_fault", severity="urgent", share_in_alarm=0.01, outlook="T: +2 K a day", **seen)
    write_ranking([*warned, urgent], tmp_path)
    page.goto((tmp_path / "fleet.html").as_uri())
    expect(page.locator(".banner")).to_contain_text("In alarm: 13 of 13 assets, 1 urgent")
    expect(page.locator(".banner")).to_contain_text("The newest row is of 2024-03-01 06:00. This page was made 20")
    expect(page.locator("tbody tr").first.locator("th, td")).to_contain_text(["z", "Urgent", "T: +2 K a day"])
    expect(page.locator("tbody")).not_to_contain_text("Earlier")


def unit(seed, low, high, hot, inputs):
    rng = np.random.default_rng(seed)
    load = rng.uniform(low, high, 400)
    rows = np.column_stack([load, 2 * load, 30 + load**2 / 200 + hot, 9 + load / 3]) + rng.normal(0, 0.3, (400, 4))
    return profile_of(rows, Schema(("load", "flow", "bearing", "current"), inputs=inputs))


@pytest.mark.parametrize("inputs", [(), ("load",)])
@pytest.mark.parametrize(
    ("low", "high", "hot", "departs"), [(90, 100, 0, False), (45, 100, 0, False), (20, 60, 8, True), (20, 35, 8, True)]
)
def test_sisters_are_compared_at_a_like_load(inputs, low, high, hot, departs):
    sisters = {f"unit-{seed}": unit(seed, 20, 60, 0, inputs) for seed in range(4)}
    found = departures(sisters | {"odd": unit(9, low, high, hot, inputs)})
    assert {name: phrase.split()[0] for name, phrase in found.items()} == ({"odd": "bearing"} if departs else {})
