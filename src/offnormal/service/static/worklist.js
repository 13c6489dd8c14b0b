// The events that are open or not acknowledged.

import { acknowledge, addNote } from "./actions.js";
import { link } from "./address.js";
import { h } from "./dom.js";
import { assetLink, button, kindBadge, operates, severityBadge, shortened, tone } from "./parts.js";
import { by, diagnosis, isOfAnAsset, moment, outcome, shelf, span } from "./words.js";

function standing(event) {
  if (!event.acknowledged) return event.cleared ? "Cleared, not acknowledged" : "Not acknowledged";
  if (event.outcome) return `Outcome: ${outcome(event)}`;
  return `Acknowledged${by(event.acknowledged_by)}${event.notes.length ? `: ${event.notes.at(-1).text}` : ""}`;
}

// Each line keeps its height whatever it says, so that none below it moves.
function line(event, { me, named }) {
  const shelved = isOfAnAsset(event) && !event.cleared && named.get(event.asset)?.shelved_until;
  const verb = event.acknowledged ? "Add a note" : "Acknowledge";
  const cut = (title, ...content) => h("p", { title }, content.length ? content : title);
  return h("li", { key: event.id, className: `${tone(event)} ${event.acknowledged ? "seen" : "unseen"} ${event.cleared ? "cleared" : ""}` },
    h("div", { className: "marks" }, kindBadge(event), severityBadge(event)),
    h("div", { className: "what" },
      cut(diagnosis(event), h("a", { className: "diagnosis", href: link({ event: event.id }) }, diagnosis(event))),
      cut(event.asset, assetLink(event, shortened(event.asset)))),
    h("div", { className: "when" }, cut(`${shelved ? `${shelf(shelved)}. ` : ""}${standing(event)}`), cut(event.cleared ? span(event.onset, event.cleared) : `Since ${moment(event.onset)}`)),
    operates(me) && button(verb, () => (event.acknowledged ? addNote(event) : acknowledge([event])),
      { className: event.acknowledged ? "" : "main", ariaLabel: `${verb}: ${event.asset}, ${diagnosis(event)}` }));
}

export const worklist = (events, plant) =>
  h("ul", { key: "worklist", className: "worklist", ariaLabel: "Events to work", steady: true }, events.map((event) => line(event, plant)));
