// The plant in two lines, above every view. It is green only when all is watched and nothing waits for a person.

import { link } from "./address.js";
import { h, patch } from "./dom.js";
import { tone } from "./parts.js";
import { WORST_FIRST, counted, diagnosis } from "./words.js";

export function showBanner(look, headline, ...details) {
  const banner = document.getElementById("banner");
  banner.className = `banner ${look}`;
  patch(banner, h("strong", null, headline), h("p", null, details.map((detail, i) => [i > 0 && " · ", detail])));
  document.title = `${headline} - offnormal`;
}

// What is not being watched or told, each with where to look.
function blindSpots({ assets, links, receivers }) {
  const inState = (state) => assets.filter((asset) => asset.state === state).length;
  const share = (state) => `${inState(state)} of ${counted(assets.length, "asset")}`;
  const lost = links.filter(({ connected }) => !connected).length;
  const stuck = receivers.reduce((sum, one) => sum + one.refused + (one.trouble ? one.waiting : 0), 0);
  return [
    inState("no_data") && [`No data from ${share("no_data")}`, "no_data"],
    lost && [`${counted(lost, "link")} down`],
    stuck && [`${counted(stuck, "announcement")} undelivered`],
    inState("warming_up") && [`${share("warming_up")} warming up`, "warming_up"],
  ].filter(Boolean).map(([text, state]) => h("a", { href: link({ view: "plant", state }) }, text));
}

export function showPlantBanner(plant) {
  const { assets, work } = plant, blind = blindSpots(plant);
  const off = assets.filter(({ state }) => state === "off").length;
  if (work.total) {
    const [first] = work.events, looks = new Set(work.events.filter((event) => !event.cleared).map(tone));
    const headline = work.unacknowledged
      ? `${work.unacknowledged.toLocaleString("en")} to acknowledge, ${work.open.toLocaleString("en")} open`
      : `${counted(work.open, "open event")}, acknowledged`;
    const worst = h("a", { href: link({ event: first.id }) }, `${first.asset}: ${diagnosis(first)}`);
    showBanner(work.urgent ? "urgent" : WORST_FIRST.find((state) => looks.has(state)) ?? "attention", headline, worst, ...blind);
  } else if (blind.length) {
    showBanner("attention", blind[0].children[0], ...blind);
  } else if (!assets.length) {
    showBanner("no_data", "No assets yet", "Each appears with its first sample.");
  } else if (off === assets.length) {
    showBanner("off", "Nothing is running", "An asset that is off is not judged.");
  } else {
    const normal = assets.filter(({ state }) => state === "normal").length;
    showBanner(normal + off === assets.length ? "normal" : "attention", "No open event", `${counted(normal, "asset")} normal${off ? `, ${off} off` : ""}`);
  }
}
