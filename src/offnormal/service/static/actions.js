// The dialogs with which an operator acknowledges, notes and shelves.

import { assetRoute, send } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { field, quiet, select, textInput } from "./parts.js";
import { counted, diagnosis, moment } from "./words.js";

const SHELVES = [[3600, "1 hour"], [28_800, "8 hours"], [86_400, "1 day"], [604_800, "1 week"], [2_592_000, "30 days"]];

export const naming = (event) => `${event.asset}: ${diagnosis(event)}, since ${moment(event.onset)}`;

export const noteField = (required = false) =>
  field(required ? "Note" : "Note (optional)", textInput({ name: "note", required }));

// It takes the events as they were shown. One that comes meanwhile is not among them.
export const acknowledge = (events) => openDialog({
  title: events.length > 1 ? `Acknowledge ${counted(events.length, "event")}` : "Acknowledge",
  about: events.length === 1 && naming(events[0]),
  fields: () => [noteField(), events.length > 1 && h("ul", { className: "several" }, events.map((event) => h("li", null, naming(event))))],
  verb: "Acknowledge",
  save: (form) => send("POST", "events/acknowledge", { events: events.map(({ id }) => id), note: form.get("note") }),
});

export const addNote = (event) => openDialog({
  title: "Add a note",
  about: naming(event),
  fields: () => noteField(true),
  verb: "Add",
  save: (form) => send("POST", `events/${event.id}/notes`, { note: form.get("note") }),
});

export const shelve = (asset) => openDialog({
  title: "Shelve",
  about: asset,
  fields: () => [
    field("Reason", textInput({ name: "reason" })),
    field("Duration", select(SHELVES, { name: "seconds" })),
    quiet("Its events are still recorded and listed here, but no receiver is told of them."),
  ],
  verb: "Shelve",
  save: (form) => send("POST", `${assetRoute(asset)}/shelve`, { seconds: Number(form.get("seconds")), reason: form.get("reason") }),
});

export const unshelve = (asset) => openDialog({
  title: "Unshelve",
  about: asset,
  fields: () => quiet("Its open events are announced now."),
  verb: "Unshelve",
  save: () => send("DELETE", `${assetRoute(asset)}/shelve`),
});
