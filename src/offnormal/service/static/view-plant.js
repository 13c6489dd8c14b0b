// The plant at a glance: its links, its receivers and every asset.

import { address } from "./address.js";
import { connections } from "./connections.js";
import { h } from "./dom.js";
import { finder, groups, heading, isFound, quiet } from "./parts.js";
import { loadOpenEvents, standings, tiles } from "./tiles.js";
import { STATES, WORST_FIRST } from "./words.js";

// Each is its value in the address, its look, its name, and the assets that it takes.
const GROUPS = [
  ["", "any", "All", () => true],
  ["urgent", "urgent", "Urgent", (asset) => asset.urgent],
  ...WORST_FIRST.map((state) => [state, state, STATES[state], (asset) => asset.state === state || asset.now === state && state !== "normal"]),
  ["not_judged", "attention", "Not being judged", (asset) => asset.blind],
  ["shelved", "any", "Shelved", (asset) => asset.shelved_until],
];

export const load = loadOpenEvents;

export function render(open, plant) {
  const chosen = address().get("state") ?? "";
  const all = standings(plant.assets, open), takes = (GROUPS.find(([value]) => value === chosen) ?? GROUPS[0])[3];
  const shown = all.filter((asset) => takes(asset) && isFound(asset.asset));
  return [
    h("div", { className: "title" }, heading("Plant"), finder("Find an asset")),
    groups(GROUPS.map(([state, look, name, test]) => [state, look, name, all.filter(test).length])),
    !chosen && !address().get("find") && connections(plant),
    tiles(shown),
    !shown.length && quiet("No asset matches."),
  ];
}
