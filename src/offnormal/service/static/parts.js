// Small pieces that several views share.

import { address, amend, link, linkWith } from "./address.js";
import { h } from "./dom.js";
import { STATES, isOfAnAsset } from "./words.js";

const LONGEST = 500; // characters of a note

export const operates = (me) => me.role !== "viewer";
export const engineers = (me) => me.role === "engineer";

export const heading = (...text) => h("h1", { tabIndex: -1 }, text);
export const quiet = (...text) => h("p", { className: "quiet" }, text);
export const onlyViewing = (me) => !operates(me) && quiet("Your token may only view. To work events, sign in as an operator.");
export const controls = (...children) => h("div", { className: "controls" }, children);
export const button = (text, onclick, more) => h("button", { type: "button", onclick, ...more }, text);
export const badge = (tone, text = STATES[tone]) => h("span", { className: `badge ${tone}` }, text);
export const field = (label, input) => h("label", null, h("span", null, label), input);

export const tone = (event) => (event.kind === "fault" ? event.state : "attention");
export const kindBadge = (event) => badge(tone(event), event.kind === "fault" ? STATES[event.state] : "Outage");
export const severityBadge = ({ severity }) => (severity === "urgent" ? badge("urgent", "Urgent") : badge("any", "Warning"));

// Where there is no room for a name, its middle goes: names often differ only at their ends.
export function shortened(name) {
  const letters = [...name];
  if (letters.length < 16) return name;
  return h("span", { className: "shortened" }, h("span", null, letters.slice(0, -6).join("")), h("span", null, letters.slice(-6).join("")));
}

export const assetLink = (event, text = event.asset) => (isOfAnAsset(event) ? h("a", { href: link({ asset: event.asset }), ariaLabel: event.asset }, text) : text);

// Text that is too long is refused with its reason. The browser's own limit would cut what is pasted, and say nothing.
export const textInput = (properties) => h("input", {
  ...properties,
  autocomplete: "off",
  oninput({ target }) {
    const { length } = [...target.value.trim()];
    target.setCustomValidity(length > LONGEST ? `This has ${length.toLocaleString("en")} characters, and ${LONGEST} fit. Shorten it.` : "");
    if (length > LONGEST) target.reportValidity();
  },
});

// `options` are pairs of a value and its text.
export const select = (options, properties) =>
  h("select", properties, options.map(([value, text]) => h("option", { value }, text)));

// Links that narrow a view to one state. Each group is its value in the address, its look, its name and its count.
export function groups(all) {
  const chosen = address().get("state") ?? "";
  const group = ([state, look, name, count]) => (count > 0 || state === chosen) &&
    h("a", { key: state, className: `badge ${look}`, href: linkWith({ state }), ariaCurrent: String(state === chosen) }, `${name}: ${count}`);
  return h("nav", { className: "groups", ariaLabel: "States" }, all.map(group));
}

export const finder = (label) =>
  h("input", { type: "search", placeholder: label, ariaLabel: label, value: address().get("find") ?? "", oninput: ({ target }) => amend({ find: target.value }) });

export const isFound = (name) => name.toLowerCase().includes((address().get("find") ?? "").trim().toLowerCase());

export const suggestions = (id, names) => h("datalist", { id }, names.map((value) => h("option", { key: value, value })));

// `lines` are [key, ...cells]. On a phone each line becomes a card, with its columns' names beside the cells.
export function table(name, columns, lines) {
  const cell = (content, i) => h("td", null, h("span", { className: "narrow quiet" }, columns[i]), h("div", null, content));
  return h("table", { key: name, className: "cards", ariaLabel: name },
    h("thead", null, h("tr", null, columns.map((column) => h("th", null, column)))),
    h("tbody", { steady: true }, lines.map(([key, ...cells]) => h("tr", { key }, cells.map(cell)))));
}

export const facts = (...pairs) =>
  h("dl", null, pairs.map(([name, value]) => [value && h("dt", null, name), value && h("dd", null, value)]));
