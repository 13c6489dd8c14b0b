// Where samples come from, and where announcements go.

import { link } from "./address.js";
import { get, send } from "./api.js";
import { attempt, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { badge, button, controls, engineers, operates, quiet, table } from "./parts.js";
import { counted, diagnosis, moment } from "./words.js";

const NAMED = 4; // assets of a link

const route = (name) => `receivers/${encodeURIComponent(name)}`;

function feeds(assets = []) {
  const named = assets.slice(0, NAMED).map((asset, i) => [i > 0 && ", ", h("a", { href: link({ asset }) }, asset)]);
  return [named, assets.length > NAMED && ` and ${assets.length - NAMED} more`];
}

const linkLine = ({ name, connected, trouble, assets }) =>
  [name, name, [connected ? badge(trouble ? "attention" : "normal", "Connected") : badge("urgent", "Down"), " ", trouble], feeds(assets)];

const showMessages = (name) => attempt(`Undelivered to ${name}`, async () => {
  const { messages } = await get(`${route(name)}/messages`);
  const item = ({ message: { change, event }, refused }) =>
    h("li", null, `${event.asset}: ${diagnosis(event)}, ${change}`, refused && h("span", { className: "quiet" }, ` Refused: ${refused}`));
  openDialog({ title: `Undelivered to ${name}`, fields: () => h("ul", { className: "several" }, messages.map(item)) });
});

const confirm = (verb, name, meaning, method, path) => button(verb, () => openDialog({
  title: verb, about: name, fields: () => quiet(meaning), verb, failed: "That did not work.", save: () => send(method, `${route(name)}/${path}`),
}), { ariaLabel: `${verb}: ${name}` });

function receiverLine({ name, waiting, refused, since, trouble }, me) {
  const held = waiting + refused, stuck = refused > 0 || (waiting > 0 && trouble);
  const state = held
    ? [badge(stuck ? "urgent" : "warming_up", `${counted(held, "announcement")} ${stuck ? "undelivered" : "on the way"}`), ` Since ${moment(since)}. `]
    : badge(trouble ? "attention" : "normal", "Nothing waits");
  return [name, name, [state, " ", trouble], controls(
    held > 0 && button("Show", () => showMessages(name), { ariaLabel: `Show: ${name}` }),
    operates(me) && refused > 0 && confirm("Try again", name, "What it has refused is sent again.", "POST", "retry"),
    operates(me) && confirm("Send a test", name, "The receiver gets a message that says it is a test.", "POST", "test"),
    engineers(me) && held > 0 && confirm("Discard", name, "It will never get the announcements that wait. The events stay.", "DELETE", "messages"),
  )];
}

export const connections = ({ links, receivers, me }) => [
  links.length ? table("Links", ["Link", "State", "Assets"], links.map(linkLine)) : quiet("Samples come over HTTP. No broker or server is linked."),
  receivers.length
    ? table("Receivers", ["Receiver", "State", ""], receivers.map((receiver) => receiverLine(receiver, me)))
    : quiet("No receiver is set, so events are announced on this page alone."),
];
