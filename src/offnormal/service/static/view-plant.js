// The plant at a glance: its links, its receivers and every asset.

import { address, linkWith } from "./address.js";
import { connections } from "./connections.js";
import { h } from "./dom.js";
import { controls, finder, heading, isFound, quiet } from "./parts.js";
import { loadOpenEvents, standings, tiles } from "./tiles.js";
import { STATES, WORST_FIRST } from "./words.js";

// Each is its value in the address, its look, its name, and the assets that it takes.
const GROUPS = [
  ["", "any", "All", () => true],
  ...WORST_FIRST.map((state) => [state, state, STATES[state], (asset) => asset.state === state || asset.now === state && state !== "normal"]),
  ["not_judged", "attention", "Not being judged", (asset) => asset.blind],
  ["shelved", "any", "Shelved", (asset) => asset.shelved_until],
];

export const load = loadOpenEvents;

export function render(open, plant) {
  const chosen = address().get("state") ?? "";
  const all = standings(plant.assets, open), takes = (GROUPS.find(([value]) => value === chosen) ?? GROUPS[0])[3];
  const shown = all.filter((asset) => takes(asset) && isFound(asset.asset));
  const groups = GROUPS.map(([state, look, name, test]) => {
    const count = all.filter(test).length;
    const properties = { key: state, className: `badge ${look}`, href: linkWith({ state }), ariaCurrent: String(state === chosen) };
    return (count > 0 || state === chosen) && h("a", properties, `${name}: ${count}`);
  });
  return [
    heading("Plant"),
    h("div", null, connections(plant)),
    h("h2", null, "Assets"),
    controls(
      finder("Find an asset"),
      h("nav", { className: "groups", ariaLabel: "States" }, groups)),
    tiles(shown),
    !shown.length && quiet("No asset matches."),
  ];
}
