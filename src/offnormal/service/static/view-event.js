// One event: what was found, the trends around it, and what people have done about it.

import { isStanding, undoAccept } from "./accepting.js";
import { acknowledge, addNote } from "./actions.js";
import { address, link } from "./address.js";
import { assetRoute, get, getIfAny } from "./api.js";
import { h } from "./dom.js";
import { notices } from "./notices.js";
import { giveOutcome, isHealthy, withdrawOutcome } from "./outcomes.js";
import { assetLink, badge, button, controls, engineers, facts, heading, kindBadge, onlyViewing, operates, quiet, severityBadge, table } from "./parts.js";
import { trends } from "./trends.js";
import { STATES, by, diagnosis, differs, moment, number, outcome, shelf, signed, stateWord, withUnit } from "./words.js";

export async function load() {
  const path = `events/${encodeURIComponent(address().get("event"))}`, event = await get(path);
  const [trend, readings, status, models] = await Promise.all([
    event.kind === "fault" && getIfAny(`${path}/trend`),
    event.kind === "fault" && getIfAny(`${assetRoute(event.asset)}/channels`), // the trend has the units of a few only
    event.kind === "fault" && !event.cleared && getIfAny(assetRoute(event.asset)),
    event.actions.some(({ action }) => action === "accepted") && getIfAny(`${assetRoute(event.asset)}/models`),
  ]);
  const worsening = status?.notices?.filter(({ channel, rate }) => rate && event.evidence.some((one) => one.channel === channel)) ?? [];
  const channels = [...trend?.channels ?? [], ...readings?.channels ?? []];
  return { event, trend, channels, worsening, standing: models?.accepted?.filter(isStanding) ?? [] };
}

function outcomeControl(event, standing, me) {
  const place = standing.findIndex((accepted) => accepted.event === event.id);
  if (!event.outcome) return button("Give the outcome…", () => giveOutcome(event, me));
  if (isHealthy(event.outcome) && !engineers(me)) return null;
  if (place > 0) return h("a", { href: link({ asset: event.asset }) }, "To undo this accept, undo the later ones first");
  return button("Undo the outcome…", () => (place === 0 ? undoAccept(event.asset, standing[0]) : withdrawOutcome(event)));
}

function newestRow(event, asset) {
  if (event.cleared || event.kind !== "fault" || !asset) return null;
  if (asset.state === "no_data") return `${STATES.no_data}. The event stays open until samples show that it has ended.`;
  return differs(asset.row, [event]) && `${diagnosis(asset.row)}. That is one row's verdict; the event is named for all of its rows.`;
}

// An acknowledgement that an urgent turn has overtaken, and an outcome that was changed, stay in the record.
function done({ action, who, detail }) {
  const [, kind, name] = detail.match(/^(\w*)(?:: (.*))?$/s) ?? [];
  if (action === "closed") return `Outcome${by(who)}: ${outcome({ outcome: kind, outcome_name: name })}`;
  if (action === "accepted") return `Accepted into the model ${detail}${by(who)}`;
  return { acknowledged: `Acknowledged${by(who)}`, reopened: `Outcome undone${by(who)}`, "undid an accept": `Accept undone${by(who)}` }[action];
}

function record(event) {
  const actions = event.actions.filter(done).map((one) => [one.time, h("b", null, done(one))]);
  const unlisted = event.acknowledged && !event.actions.some(({ action }) => action === "acknowledged"); // by the first release
  const entries = [
    unlisted && [event.acknowledged, h("b", null, "Acknowledged")],
    ...actions,
    ...event.notes.map(({ time, who, text }) => [time, who && h("b", null, `${who}: `), text]),
  ].filter(Boolean).sort(([a], [b]) => Date.parse(a) - Date.parse(b));
  const item = ([time, ...text]) => h("li", null, h("span", { className: "quiet" }, moment(time)), h("span", null, text));
  return entries.length ? h("ol", { className: "record", ariaLabel: "Notes" }, entries.map(item)) : quiet("Nobody has acknowledged it.");
}

function evidence(event, channels) {
  const line = ({ channel, measured, expected, deviation }) => {
    const { unit, words } = channels.find(({ name }) => name === channel) ?? {};
    const value = (one) => (one === null ? "n/a" : words ? stateWord(words, one) : withUnit(number(one), unit));
    const name = h("a", { href: link({ asset: event.asset, channel }) }, channel);
    const off = measured === null || expected === null || words ? "n/a" : withUnit(signed(measured - expected), unit);
    return [channel, name, off, measured === null ? "missing" : value(measured), value(expected), number(deviation, 2)];
  };
  const worstFirst = event.evidence.toSorted((a, b) => (b.measured === null) - (a.measured === null) || b.deviation - a.deviation);
  return table("Evidence", ["Channel", "Off by", "Read", "Expected", "Standard deviations"], worstFirst.map(line));
}

export function render({ event, trend, channels, worsening, standing }, { me, named }) {
  const asset = named.get(event.asset), fault = event.kind === "fault";
  return [
    heading(diagnosis(event)),
    h("p", { className: "marks" },
      h("b", null, assetLink(event)), kindBadge(event), severityBadge(event), badge("any", event.cleared ? "Cleared" : "Open"),
      !event.acknowledged && badge("attention", "Not acknowledged"), asset?.shelved_until && badge("any", shelf(asset.shelved_until))),
    onlyViewing(me),
    operates(me) && controls(
      event.acknowledged ? button("Add a note…", () => addNote(event)) : button("Acknowledge…", () => acknowledge([event]), { className: "main" }),
      fault && outcomeControl(event, standing, me)),
    h("div", { className: "pair" },
      h("section", null, h("h2", null, "What was found"), event.remark && h("p", null, event.remark), facts(
        ["Onset", moment(event.onset)],
        ["Raised", moment(event.raised)],
        ["Cleared", event.cleared && moment(event.cleared)],
        ["Confidence", event.confidence !== null && `${Math.round(100 * event.confidence)}%`],
        ["Next best", event.runner_up],
        ["Newest row", newestRow(event, asset)],
      )),
      h("section", null, h("h2", null, "What was done"), record(event))),
    notices("Getting worse", event.asset, worsening),
    fault && h("h2", null, "Trends around the event"),
    fault && (trend?.time.length ? trends(event.id, trend, event) : quiet("No rows of this event were kept.")),
    event.evidence.length > 0 && h("section", null, h("h2", null, "Where it was farthest off"), evidence(event, channels)),
  ];
}
