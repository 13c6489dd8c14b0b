// Assets as tiles, the worst first.

import { link } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { badge, shortened } from "./parts.js";
import { STATES, WORST_FIRST, diagnosis, differs, isFault, isOfAnAsset, shelf } from "./words.js";

const CROWD = 24; // assets; among more, one that is normal gets a single line
const BLIND = { not_judged: "Not judged", missing: "Partly watched" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export async function loadOpenEvents() {
  const lists = await Promise.all([false, true].map((outages) => get("events", { open: true, outages, limit: 10_000 })));
  return Map.groupBy(lists.flatMap(({ events }) => events).filter(isOfAnAsset), ({ asset }) => asset);
}

const isUrgent = ({ kind, severity }) => kind === "fault" && severity === "urgent";

// An open event decides how an asset is shown, so that a tile and the list say the same.
export function standings(assets, open) {
  const worstFirst = (a, b) => b.urgent - a.urgent || WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state);
  return assets.map((asset) => {
    const events = (open.get(asset.asset) ?? []).map((event) => ({ ...event, urgent: isUrgent(event) })).sort(worstFirst);
    const blind = ["no_data", "warming_up"].includes(asset.state) || events.some(({ kind }) => kind !== "fault");
    return { ...asset, events, blind, now: asset.state, state: events[0]?.state ?? asset.state, urgent: events[0]?.urgent ?? false };
  }).sort((a, b) => worstFirst(a, b) || byName(a.asset, b.asset));
}

function tile({ asset, state, urgent, now, row, events, missing, shelved_until: shelved }, crowded) {
  const [first] = events, judged = isFault(now) || now === "normal";
  const faults = events.filter(({ kind }) => kind === "fault").length;
  const named = faults && diagnosis(first) + (faults > 1 ? `, and ${faults - 1} more` : "");
  const unlike = () => (judged ? differs(row, events) && `Newest row: ${diagnosis(row)}` : `Now: ${STATES[now].toLowerCase()}`);
  const newest = isFault(state) && (faults ? unlike() : "Ended after this row");
  const unread = missing.length > 0 && now !== "no_data" && `No readings of ${missing.join(", ")}`;
  const lines = [named, [newest, unread, shelved && shelf(shelved)].filter(Boolean).join(". ")].filter(Boolean);
  return h("a", { key: asset, className: `tile ${state} ${urgent ? "urgent" : ""} ${crowded && !lines.length && state === "normal" ? "small" : ""}`, href: link({ asset }), title: [asset, ...lines].join("\n") },
    h("strong", { ariaLabel: asset }, shortened(asset)), urgent ? badge("urgent", "Urgent") : badge(state, BLIND[first?.kind] ?? STATES[state]),
    lines.map((text) => h("span", null, text)));
}

export const tiles = (assets) =>
  h("div", { key: "tiles", className: "assets", steady: true }, assets.map((asset) => tile(asset, assets.length > CROWD)));
