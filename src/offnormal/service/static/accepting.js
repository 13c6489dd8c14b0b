// Teaching a model that an event was healthy: what will change, the accept itself, and its undoing.

import { naming } from "./actions.js";
import { assetRoute, send } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { quiet } from "./parts.js";
import { OUTCOMES, counted, span } from "./words.js";

export const changes = (summary) => h("pre", null, JSON.stringify(summary));

// The next dialog. Where the model cannot learn from the event, `record` still keeps the outcome for a later fit.
export async function previewAccept(event, { outcome, note }, record) {
  const accept = (more) => send("POST", `${assetRoute(event.asset)}/accept`, { event: event.id, serviced: outcome === "serviced", ...more });
  const dialog = { title: `Accept as “${OUTCOMES[outcome]}”`, about: naming(event) };
  try {
    const preview = await accept({ preview: true });
    return {
      ...dialog,
      fields: () => [
        h("p", null, `The model of this asset learns from ${counted(preview.rows, "row")}, ${span(preview.from, preview.until)}.`),
        changes(preview.summary),
        quiet("Nothing has changed yet, and an accept can be undone."),
      ],
      verb: "Accept",
      async save() {
        if (note.trim()) await send("POST", `events/${event.id}/notes`, { note });
        await accept({ from: preview.from, until: preview.until });
      },
    };
  } catch (error) {
    if (![404, 409, 422].includes(error.status)) throw error;
    return {
      ...dialog,
      fields: () => [
        h("p", { role: "alert", className: "banner attention" }, `The model cannot learn from this event. ${error.message}`),
        quiet("The outcome can still be recorded for the next fit. The model then stays as it is."),
      ],
      verb: "Record the outcome only",
      save: record,
    };
  }
}

export const undoAccept = (asset, accepted) => openDialog({
  title: "Undo the accept",
  about: `${asset}: ${span(accepted.from, accepted.until)}`,
  fields: () => quiet("The asset goes back to the model that it had before, and the event loses its outcome. What still stands will alarm again."),
  verb: "Undo",
  save: () => send("POST", `${assetRoute(asset)}/undo`, { fingerprint: accepted.fingerprint }),
});
