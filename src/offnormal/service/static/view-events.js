// The first view: what is to be worked now, and the assets that stand worst.

import { acknowledge } from "./actions.js";
import { address, link, linkWith } from "./address.js";
import { h } from "./dom.js";
import { button, heading, operates, quiet } from "./parts.js";
import { loadOpenEvents, standings, tiles } from "./tiles.js";
import { counted } from "./words.js";
import { worklist } from "./worklist.js";

const FIRST = 50; // events, until more are asked for
const MOST = 1000;
const TILES = 12;

export const wantedEvents = () => (address().has("more") ? MOST : FIRST);

export const load = loadOpenEvents;

export function render(open, plant) {
  const { work, assets, me } = plant, unseen = work.events.filter((event) => !event.acknowledged);
  const hidden = work.total - work.events.length;
  return [
    h("div", { className: "title" },
      heading("Events"),
      operates(me) && unseen.length > 1 && button(`Acknowledge ${unseen.length} shown…`, () => acknowledge(unseen))),
    worklist(work.events, plant),
    !work.total && quiet("None is open, and all are acknowledged. Earlier ones are in the ", h("a", { href: link({ view: "history" }) }, "history"), "."),
    hidden > 0 && h("p", null, `${counted(hidden, "more event")} of lower rank. `, !address().has("more") && h("a", { href: linkWith({ more: 1 }) }, "Show more")),
    h("h2", null, "Assets"),
    tiles(standings(assets, open).slice(0, TILES)),
    assets.length > TILES && h("p", null, h("a", { href: link({ view: "plant" }) }, `All ${counted(assets.length, "asset")}`)),
  ];
}
