// Teaching a model that an event was healthy: what will change, the accept itself, and its undoing.

import { naming } from "./actions.js";
import { assetRoute, send } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { field, quiet, table } from "./parts.js";
import { OUTCOMES, counted, hasZone, number, signed, span, withUnit } from "./words.js";

export const isStanding = (accepted) => !accepted.undone && !accepted.set_aside;

export const shifts = ({ channels }) =>
  channels.map(({ name, unit, offset }) => (offset === null ? name : `${name} ${withUnit(signed(offset), unit)}`)).join(", ") || "No channel";

function changes({ channels, ends }) {
  const line = ({ name, unit, offset, detectable_before: before, detectable_after: after }) =>
    [name, name, offset !== null && withUnit(signed(offset), unit), withUnit(`${number(before, 2)} → ${number(after, 2)}`, unit)];
  return [
    channels.length
      ? table("What will change", ["Channel", "Reads off by", "Smallest change that alarms"], channels.map(line))
      : h("p", null, "No channel changes: the model takes these rows for healthy already."),
    ends.length > 0 && h("p", null, `That clears ${counted(ends.length, "open event")}.`),
  ];
}

// An input for a time, and the way back from what it holds.
export function timeInput(time) {
  if (!time.includes("T")) return [{ type: "number", step: "any", defaultValue: time }, Number];
  const local = hasZone(time) ? new Date(time).toLocaleString("sv").replace(" ", "T") : time.slice(0, 19);
  return [{ type: "datetime-local", step: 1, defaultValue: local }, (text) => (hasZone(time) ? new Date(text).toISOString() : text)];
}

// Only what has been shown is accepted: another first row is shown afresh, and rows that come meanwhile are left out.
async function preview(event, given, from) {
  const serviced = given.outcome === "serviced";
  const accept = (more) => send("POST", `${assetRoute(event.asset)}/accept`, { event: event.id, serviced, from, ...more });
  const shown = await accept({ preview: true }), [input, toTime] = timeInput(shown.from);
  const plain = (text) => text.replace(/(T\d\d:\d\d):00$/, "$1"); // as the input gives it
  const moved = (form) => form.has("from") && plain(form.get("from")) !== plain(input.defaultValue);
  return {
    title: `Accept as “${OUTCOMES[given.outcome]}”`,
    about: naming(event),
    fields: () => [
      h("p", null, `This asset's model learns ${counted(shown.rows, "row")} as ${serviced ? "the new normal" : "healthy too"}: ${span(shown.from, shown.until)}.`),
      field(serviced ? "First row after the service" : "First row", h("input", { name: "from", required: true, ...input })),
      changes(shown.summary),
      quiet("Nothing has changed yet, and an accept can be undone."),
    ],
    verb: (form) => (moved(form) ? "Show what will change" : "Accept"),
    async save(form) {
      if (moved(form)) return preview(event, given, toTime(form.get("from")));
      await accept({ until: shown.until.includes("T") ? shown.until : Number(shown.until) });
      if (given.note.trim()) await send("POST", `events/${event.id}/notes`, { note: given.note });
    },
  };
}

// The next dialog. Where the model cannot learn from the event, `record` still keeps the outcome for a later fit.
export const previewAccept = (event, given, record) => preview(event, given, given.from).catch((error) => {
  if (![404, 409].includes(error.status)) throw error;
  return {
    title: "The model cannot learn from this event",
    about: naming(event),
    fields: () => [
      h("p", { role: "alert", className: "banner attention" }, error.message),
      quiet("The outcome can still be recorded for the next fit. The model then stays as it is."),
    ],
    verb: "Record the outcome only",
    save: record,
  };
});

export const undoAccept = (asset, accepted) => openDialog({
  title: "Undo the accept",
  about: `${asset}: ${span(accepted.from, accepted.until)}`,
  fields: () => quiet("The asset goes back to the model that it had before, and the event loses its outcome. What still stands will alarm again."),
  verb: "Undo",
  save: () => send("POST", `${assetRoute(asset)}/undo`, { fingerprint: accepted.fingerprint }),
});
