// Every event that is kept, page by page.

import { address, link, linkWith } from "./address.js";
import { download, get } from "./api.js";
import { attempt } from "./dialog.js";
import { h } from "./dom.js";
import { assetLink, button, controls, field, heading, kindBadge, quiet, select, severityBadge, suggestions, table } from "./parts.js";
import { OUTCOMES, STATES, WORST_FIRST, by, diagnosis, isFault, moment, outcome, span } from "./words.js";

const PAGE = 25; // events
const CHOICES = {
  state: [["", "Any fault"], ...WORST_FIRST.filter(isFault).map((state) => [state, STATES[state]]), ["outage", "Outage"]],
  severity: [["", "Any"], ["urgent", "Urgent"], ["warning", "Warning"]],
  outcome: [["", "Any"], ["none", "None yet"], ...Object.entries(OUTCOMES)],
};

// The start of a day in the browser's zone, with that zone's offset.
function midnight(day, daysLater) {
  if (!Date.parse(`${day}T00:00`)) return null;
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + daysLater);
  const offset = start.getTimezoneOffset();
  return `${start.toLocaleDateString("sv")}T00:00${offset > 0 ? "-" : "+"}${new Date(Math.abs(offset) * 60_000).toISOString().slice(11, 16)}`;
}

let known = []; // the assets' names

// A whole name, in any letter case, chooses one asset. Anything else chooses all whose names hold it.
function assetsMeant(typed = "") {
  const part = typed.trim(), holding = known.filter((name) => name.toLowerCase().includes(part.toLowerCase()));
  const asset = holding.find((name) => name === part) ?? holding.find((name) => name.length === part.length);
  return asset ? { asset } : { named: part };
}

function search() {
  const { asset, state, severity, outcome: kind, from, until } = Object.fromEntries(address());
  const outages = state === "outage";
  return { ...assetsMeant(asset), severity, outcome: kind, outages, state: outages ? null : state, from: midnight(from, 0), until: midnight(until, 1) };
}

// The address holds the last event of each earlier page, so a new event does not shift a later one.
export async function load() {
  if (address().has("asset")) known = (await get("assets")).assets.map(({ asset }) => asset);
  return get("events", { ...search(), before: address().getAll("before").at(-1), limit: PAGE + 1 });
}

function filters(assets) {
  const choose = (name) => ({
    value: address().get(name) ?? "",
    onchange({ target }) {
      if (target.validity.valid) location.hash = linkWith({ [name]: target.value, before: null });
    },
  });
  const day = (name) => h("input", { type: "date", min: "1900-01-01", max: "2999-12-31", ...choose(name) }); // a year is typed digit by digit
  return h("div", { className: "controls filters" },
    field("Asset", h("input", { type: "search", list: "assets", placeholder: "Any", ...choose("asset") })),
    field("State", select(CHOICES.state, choose("state"))),
    field("From", day("from")),
    field("To", day("until")),
    field("Severity", select(CHOICES.severity, choose("severity"))),
    field("Outcome", select(CHOICES.outcome, choose("outcome"))),
    suggestions("assets", assets.map(({ asset }) => asset)));
}

const line = (event) => [
  event.id,
  h("a", { className: "diagnosis", href: link({ event: event.id }) }, diagnosis(event)),
  assetLink(event),
  event.cleared ? span(event.onset, event.cleared) : [`Since ${moment(event.onset)}, `, h("b", null, "open")],
  [kindBadge(event), " ", severityBadge(event)],
  event.outcome ? outcome(event) : h("span", { className: "quiet" }, event.acknowledged ? `Acknowledged${by(event.acknowledged_by)}` : "Not acknowledged"),
];

// They stand above the list, which moves when a filter is left. Each reads the filters as they are when it is pressed.
function exports() {
  const save = (text, path, ...names) => button(text, () => attempt("The export failed", () =>
    download(path, Object.fromEntries(Object.entries(search()).filter(([name]) => !names.length || names.includes(name))))));
  return [
    controls(
      save("Export these events", "events.csv"),
      save("Export the outcomes for fit", "outcomes.csv", "asset", "named"),
      save("Download a summary", "summary.html", "from", "until")),
    quiet("The outcomes heed only the asset. The summary covers all assets between the two days, or else the last week."),
  ];
}

export function render({ events }, { assets }) {
  const earlier = address().getAll("before");
  known = assets.map(({ asset }) => asset);
  return [
    heading("History"),
    filters(assets),
    exports(),
    events.length
      ? table("History", ["Event", "Asset", "When", "State", "Outcome"], events.slice(0, PAGE).map(line))
      : quiet("No event matches. ", h("a", { href: link({ view: "history" }) }, "Clear the filters")),
    h("nav", { className: "controls", ariaLabel: "Pages" },
      earlier.length > 0 && h("a", { href: linkWith({ before: earlier.slice(0, -1) }) }, "← Newer"),
      (earlier.length > 0 || events.length > PAGE) && h("span", { className: "quiet" }, `Page ${earlier.length + 1}`),
      events.length > PAGE && h("a", { href: linkWith({ before: [...earlier, events[PAGE - 1].id] }) }, "Older →")),
  ];
}
