// The first view: what is to be worked now, and the assets that stand worst.

import { acknowledge } from "./actions.js";
import { address, link, linkWith } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { button, groups, heading, onlyViewing, operates, quiet } from "./parts.js";
import { loadOpenEvents, standings, tiles } from "./tiles.js";
import { STATES, WORST_FIRST, counted, isFault } from "./words.js";
import { worklist } from "./worklist.js";

const FIRST = 50; // events, until more are asked for
const MOST = 1000;
const TILES = 12;
const KINDS = [...WORST_FIRST.filter(isFault).map((state) => [state, state, STATES[state]]), ["no_data", "attention", "Outage"]];

export const load = () =>
  Promise.all([get("worklist", { state: address().get("state"), limit: address().has("more") ? MOST : FIRST }), loadOpenEvents()]);

export function render([work, open], plant) {
  const { assets, me, work: { total, states } } = plant, unseen = work.events.filter((event) => !event.acknowledged);
  const hidden = work.total - work.events.length;
  return [
    h("div", { className: "title" },
      heading("Events"),
      groups([["", "any", "All", total], ...KINDS.map((kind) => [...kind, states[kind[0]] ?? 0])]),
      operates(me) && unseen.length > 1 && button(`Acknowledge ${unseen.length} shown…`, () => acknowledge(unseen))),
    work.events.length > 0 && onlyViewing(me),
    worklist(work.events, plant),
    !total && quiet("None is open, and all are acknowledged. Earlier ones are in the ", h("a", { href: link({ view: "history" }) }, "history"), "."),
    hidden > 0 && h("p", null, `${counted(hidden, "more event")} of lower rank. `, !address().has("more") && h("a", { href: linkWith({ more: 1 }) }, "Show more")),
    h("h2", null, "Assets"),
    tiles(standings(assets, open).slice(0, TILES)),
    assets.length > TILES && h("p", null, h("a", { href: link({ view: "plant" }) }, `All ${counted(assets.length, "asset")}`)),
  ];
}
