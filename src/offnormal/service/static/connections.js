// Where samples come from, and where announcements go.

import { link } from "./address.js";
import { get, send } from "./api.js";
import { attempt, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { badge, button, controls, engineers, operates, quiet, table } from "./parts.js";
import { counted, diagnosis, isStore, moment } from "./words.js";

const NAMED = 4; // assets of a link

const route = (name) => `receivers/${encodeURIComponent(name)}`;

function feeds(assets, named) {
  const silent = assets.filter((asset) => named.get(asset)?.state === "no_data").length;
  const few = assets.slice(0, NAMED).map((asset, i) => [i > 0 && ", ", h("a", { href: link({ asset }) }, asset)]);
  return [assets.length > NAMED ? counted(assets.length, "asset") : few, silent > 0 && [", ", h("b", null, `${silent} without data`)]];
}

function linkLine(one, named) {
  const { name, connected, trouble, assets } = one, [up, down] = isStore(one) ? ["Saving", "Not saving"] : ["Connected", "Down"];
  const state = connected ? badge(trouble ? "attention" : "normal", up) : badge("urgent", down);
  return [name, isStore(one) ? "The state folder" : name, [state, " ", trouble], feeds(assets, named)];
}

function sources({ links, assets, named }) {
  const linked = new Set(links.flatMap((one) => one.assets)), others = assets.map(({ asset }) => asset).filter((asset) => !linked.has(asset));
  const lines = links.toSorted((a, b) => isStore(a) - isStore(b)).map((one) => linkLine(one, named));
  if (others.length) lines.splice(-1, 0, ["", "Samples that are sent in", "", feeds(others, named)]);
  return table("Links", ["Link", "State", "Assets"], lines);
}

const showMessages = (name) => attempt(`Undelivered to ${name}`, async () => {
  const { messages } = await get(`${route(name)}/messages`);
  const item = ({ message: { change, event }, refused }) =>
    h("li", null, `${event.asset}: ${diagnosis(event)}, ${change}`, refused && h("span", { className: "quiet" }, ` Refused: ${refused}`));
  openDialog({ title: `Undelivered to ${name}`, fields: () => h("ul", { className: "several" }, messages.map(item)) });
});

const confirm = (verb, name, meaning, save) => button(`${verb}…`, () => openDialog({
  title: verb, about: name, fields: () => quiet(meaning), verb, failed: "That did not work.", save,
}), { ariaLabel: `${verb}: ${name}` });

async function test(name) {
  await send("POST", `${route(name)}/test`);
  return { title: "The test has arrived", about: name };
}

function receiverLine({ name, waiting, refused, since, trouble }, me) {
  const held = waiting + refused, stuck = refused > 0 || (waiting > 0 && trouble);
  const state = held
    ? [badge(stuck ? "urgent" : "warming_up", `${counted(held, "announcement")} ${stuck ? "undelivered" : "on the way"}`), ` since ${moment(since)}${trouble ? ":" : ""}`]
    : badge(trouble ? "attention" : "normal", "Nothing waits");
  return [name, name, [state, " ", trouble], controls(
    held > 0 && button("Show", () => showMessages(name), { ariaLabel: `Show: ${name}` }),
    operates(me) && refused > 0 && confirm("Try again", name, "What it has refused is sent again.", () => send("POST", `${route(name)}/retry`)),
    operates(me) && confirm("Send a test", name, "The receiver gets a message that says it is a test.", () => test(name)),
    engineers(me) && held > 0 && confirm("Discard", name, "It will never get the announcements that wait. The events stay.", () => send("DELETE", `${route(name)}/messages`)),
  )];
}

export const connections = (plant) => h("div", { className: "connections" },
  sources(plant),
  plant.receivers.length
    ? table("Receivers", ["Receiver", "State", ""], plant.receivers.map((receiver) => receiverLine(receiver, plant.me)))
    : quiet("No receiver is set, so events are announced on this page alone."));
