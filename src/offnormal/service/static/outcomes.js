// The dialogs that close an event with what it was, and that take that back.

import { previewAccept, timeInput } from "./accepting.js";
import { naming, noteField } from "./actions.js";
import { assetRoute, getIfAny, send } from "./api.js";
import { attempt, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { engineers, field, quiet, suggestions, textInput } from "./parts.js";
import { OUTCOMES, outcome } from "./words.js";

const MEANINGS = {
  fault: "Something was wrong in the process.",
  sensor: "The process was well, and a reading was not.",
  fine: "The model learns that this is healthy too.",
  serviced: "The model takes this as the new normal, and drops the old.",
};

export const isHealthy = (kind) => kind === "fine" || kind === "serviced";

function choice(kind, me) {
  const barred = isHealthy(kind) && !engineers(me);
  return h("label", { className: "choice" },
    h("input", { type: "radio", name: "outcome", value: kind, required: true, disabled: barred }),
    h("span", null, h("b", null, OUTCOMES[kind]), h("span", { className: "quiet" }, MEANINGS[kind], barred && " That needs an engineer.")));
}

function nameField(event, kind, names) {
  const [label, defaultValue, known] = kind === "fault"
    ? ["Name of the fault", event.state === "process_fault" ? event.fault : "", names?.faults]
    : ["Name of the sensor", event.sensors, names?.channels];
  const input = textInput({ key: kind, name: "name", list: "known", defaultValue, required: true });
  return h("div", null, field(label, input), suggestions("known", known ?? []));
}

// It starts empty. No time that we know is that of the work, and too early a one would teach the fault.
function serviceField(event) {
  const [{ defaultValue, ...input }] = timeInput(event.onset);
  return field("When was the service done?", h("input", { name: "from", required: true, ...input }));
}

export const giveOutcome = (event, me) => attempt("Give the outcome", async () => {
  const names = await getIfAny(`${assetRoute(event.asset)}/names`);
  openDialog({
    title: "Give the outcome",
    about: naming(event),
    fields: (form) => [
      h("fieldset", null, h("legend", null, "What was it?"), Object.keys(OUTCOMES).map((kind) => choice(kind, me))),
      ["fault", "sensor"].includes(form.get("outcome")) && nameField(event, form.get("outcome"), names),
      form.get("outcome") === "serviced" && serviceField(event),
      noteField(),
    ],
    verb: (form) => (isHealthy(form.get("outcome")) ? "Show what will change" : "Save"),
    save(form) {
      const given = Object.fromEntries(form);
      if (given.from) given.from = timeInput(event.onset)[1](given.from);
      const record = () => send("PUT", `events/${event.id}/outcome`, given);
      return isHealthy(given.outcome) ? previewAccept(event, given, record) : record();
    },
  });
});

export const withdrawOutcome = (event) => openDialog({
  title: "Undo the outcome",
  about: naming(event),
  fields: () => quiet(`It will no longer be recorded as “${outcome(event)}”. Its notes stay.`),
  verb: "Undo",
  save: () => send("DELETE", `events/${event.id}/outcome`),
});
