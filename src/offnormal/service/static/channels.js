// Every channel of an asset against its expected band.

import { linkWith } from "./address.js";
import { h } from "./dom.js";
import { badge, controls, finder, isFound, quiet } from "./parts.js";
import { BAND } from "./trends.js";
import { counted, moment, number, stateWord, withUnit } from "./words.js";

const MOST = 200; // lines; a search finds the others
const DRAWN = 4; // channels: the one that is chosen, and those before it
const REACH = 3 * BAND; // standard deviations from the middle of a gauge to its end

// Each is a look and a word. The table has them in this order.
const FAILED = ["sensor_fault", "Failed"], MISSING = ["attention", "Missing"], HIGH = ["attention", "High"], LOW = ["attention", "Low"];
const INSIDE = ["normal", "In band"], UNJUDGED = ["any", "No band"];
const ORDER = [FAILED, MISSING, HIGH, LOW, INSIDE, UNJUDGED];

function judged(channel, failed) {
  const { name, measured, expected, spread } = channel;
  const banded = expected !== null && spread !== null;
  const off = banded && measured !== null ? (measured - expected) / spread || 0 : null;
  const inBand = off === null ? UNJUDGED : off > BAND ? HIGH : off < -BAND ? LOW : INSIDE;
  return { ...channel, banded, off, verdict: `|${failed}|`.includes(`|${name}|`) ? FAILED : measured === null ? MISSING : inBand };
}

const showTrends = () => document.getElementById("trends").scrollIntoView();

function gauge(off) {
  const place = 50 + (50 * Math.max(-REACH, Math.min(REACH, off))) / REACH;
  return h("div", { className: "gauge", role: "img", ariaLabel: `${number(off, 2)} standard deviations off` }, h("i", { style: `left: ${place}%` }));
}

function line({ name, unit, words, measured, expected, spread, banded, off, verdict }, drawn, stale) {
  const href = linkWith({ channel: [...new Set([name, ...drawn])].slice(0, DRAWN) });
  const onclick = () => addEventListener("hashchange", showTrends, { once: true }); // by then, the place is kept for Back
  const band = () => withUnit([-BAND, BAND].map((side) => number(expected + side * spread)).join(" to "), unit);
  return h("tr", { key: name },
    h("th", null, h("a", { href, onclick: href === location.hash ? showTrends : onclick }, name)),
    h("td", null, badge(stale ? "any" : verdict[0], verdict[1])),
    h("td", { className: "number" }, measured !== null && (words ? stateWord(words, measured) : withUnit(number(measured), unit))),
    h("td", { className: "number band" }, banded && (words ? words[Math.round(expected)] : band())),
    h("td", { className: "wide" }, off !== null && gauge(off)));
}

export const missingChannels = ({ time, channels }) => channels.filter(({ measured }) => time && measured === null).map(({ name }) => name);

export function channelTable({ time, channels }, status, drawn) {
  if (!time) return quiet("No sample has come yet.");
  const stale = status.state === "no_data";
  const found = channels.filter(({ name }) => isFound(name))
    .map((channel) => judged(channel, status.row?.sensors))
    .sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict));
  return h("div", null,
    controls(
      finder("Find a channel"),
      quiet(`In the newest row, ${moment(time)}${stale ? ", which is out of date" : ""}. Choose a channel to draw it.`)),
    h("div", { className: "scroll" }, h("table", { className: "channels", ariaLabel: "Channels" },
      h("thead", null, h("tr", null, h("th", null, "Channel"), h("th", null, "State"),
        h("th", { className: "number" }, "Read"), h("th", { className: "number" }, "Expected"), h("th", { className: "wide" }, "Against the band"))),
      h("tbody", { steady: true }, found.slice(0, MOST).map((channel) => line(channel, drawn, stale))))),
    found.length > MOST && quiet(`${counted(found.length - MOST, "more channel")}. Search to see them.`));
}
