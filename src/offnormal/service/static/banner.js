// The plant in two lines, above every view. It is green only when all is watched and nothing waits for a person.

import { link } from "./address.js";
import { h, patch } from "./dom.js";
import { WORST_FIRST, counted, diagnosis, isFault, isStore } from "./words.js";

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
  const troubled = links.filter(({ connected, trouble }) => !connected || trouble);
  const unsaved = troubled.some(isStore), lost = troubled.filter((one) => !isStore(one));
  const partly = assets.filter(({ state, missing }) => state !== "no_data" && missing.length).length;
  const stuck = receivers.reduce((sum, one) => sum + one.refused + (one.trouble ? one.waiting : 0), 0);
  return [
    unsaved && ["Nothing can be saved"],
    inState("no_data") && [`No data from ${share("no_data")}`, "no_data"],
    partly && [`Channels are missing in ${counted(partly, "asset")}`],
    lost.length && [lost.length > 1 ? `Trouble with ${lost.length} links` : `${lost[0].name} is ${lost[0].connected ? "in trouble" : "down"}`],
    stuck && [`${counted(stuck, "announcement")} undelivered`],
    inState("warming_up") && [`${counted(inState("warming_up"), "asset")} warming up`, "warming_up"],
  ].filter(Boolean).map(([text, state]) => h("a", { href: link({ view: "plant", state }) }, text));
}

export function showPlantBanner(plant) {
  const { assets, work } = plant, blind = blindSpots(plant);
  const off = assets.filter(({ state }) => state === "off").length;
  if (work.total) {
    const [first] = work.events;
    const headline = work.unacknowledged
      ? `${work.unacknowledged.toLocaleString("en")} to acknowledge, ${work.open.toLocaleString("en")} open`
      : `${counted(work.open, "open event")}, acknowledged`;
    const worst = h("a", { href: link({ event: first.id }) }, `${first.asset}: ${diagnosis(first)}`);
    showBanner(work.urgent ? "urgent" : WORST_FIRST.filter(isFault).find((state) => work.states[state]) ?? "attention", headline, worst, ...blind);
  } else if (blind.length) {
    showBanner("attention", blind[0].children[0], ...blind);
  } else if (!assets.length) {
    showBanner("no_data", "No assets yet", "Each appears with its first sample.");
  } else if (off === assets.length) {
    showBanner("off", "Nothing is running", "An asset that is off is not judged.");
  } else {
    const normal = assets.filter(({ state }) => state === "normal").length;
    const ended = assets.length - normal - off; // as after an accept
    const waits = ended ? [`${counted(ended, "asset")} not judged since an event was ended`] : [];
    showBanner(ended ? "attention" : "normal", "No open event", `${counted(normal, "asset")} normal${off ? `, ${off} off` : ""}`, ...waits);
  }
}
