// One asset: its events, trends and channels, its model's history, and who did what.

import { isStanding, shifts, undoAccept } from "./accepting.js";
import { shelve, unshelve } from "./actions.js";
import { address, link, linkWith } from "./address.js";
import { assetRoute, download, get } from "./api.js";
import { channelTable, missingChannels } from "./channels.js";
import { attempt } from "./dialog.js";
import { h } from "./dom.js";
import { notices } from "./notices.js";
import { badge, button, controls, engineers, facts, field, heading, onlyViewing, operates, quiet, select, table } from "./parts.js";
import { trends } from "./trends.js";
import { DROPPED, OUTCOMES, by, counted, diagnosis, differs, isFault, moment, span } from "./words.js";
import { worklist } from "./worklist.js";

const SPANS = [["", "The last 300 rows"], ["1000", "The last 1,000 rows"], ["10000", "All rows that are kept"]];
const ON_AN_EVENT = { closed: "gave an outcome to", reopened: "undid the outcome of", "undid an accept": "undid the accept of" };
const EVENTS = 10;
const ACTIONS = 20;

export async function load() {
  const asset = address().get("asset"), route = assetRoute(asset);
  const [status, readings, work, { actions }, models] = await Promise.all([
    get(route), get(`${route}/channels`), get("worklist", { asset, limit: EVENTS }),
    get("actions", { asset, limit: address().has("actions") ? 1000 : ACTIONS + 1 }), get(`${route}/models`),
  ]);
  const chosen = address().getAll("channel").filter((one) => readings.channels.some(({ name }) => name === one)); // models change
  const trend = await get(`${route}/trend`, { channel: chosen, limit: address().get("rows") });
  return { status, readings, work, actions, models, trend };
}

function summary({ status, readings, work }) {
  const open = work.events.filter((event) => !event.cleared && event.kind === "fault"), missing = missingChannels(readings);
  const dropped = Object.entries(status.dropped).map(([cause, count]) => `${count.toLocaleString("en")} ${DROPPED[cause] ?? cause}`);
  const unlike = open.length > 0 && status.state !== "no_data" && differs(status.row, open);
  return facts(
    ["Last sample", status.seen ? moment(status.seen) : "None yet"],
    ["Newest row", unlike && `${diagnosis(status.row)}. That is one row's verdict; an event is named for all of its rows.`],
    ["Newest row", !status.open_events && isFault(status.state) && "It was judged before its event was ended. The next sample is judged afresh."],
    ["Missing", missing.length > 0 && missing.slice(0, 20).join(", ") + (missing.length > 20 ? ` and ${missing.length - 20} more` : "")],
    ["Readings not used", dropped.join(", ")],
    ["Shelved", status.shelved_until && `Until ${moment(status.shelved_until)}${status.shelved_for && `: ${status.shelved_for}`}`],
  );
}

function modelHistory(asset, accepted, me) {
  const newest = accepted.find(isStanding);
  function line(one, i) {
    const kind = OUTCOMES[one.serviced ? "serviced" : "fine"];
    const state = one.undone ? `Undone ${moment(one.undone)}` : one.set_aside ? "Set aside by a new model file" : "In use ";
    return [
      accepted.length - i,
      moment(one.time) + by(one.who),
      [one.event ? h("a", { href: link({ event: one.event }) }, kind) : kind, `, ${span(one.from, one.until)}`],
      shifts(one.summary),
      [state, one === newest && engineers(me) && button("Undo…", () => undoAccept(asset, one))],
    ];
  }
  return accepted.length
    ? table("Accepts", ["Accepted", "As", "What changed", "State"], accepted.map(line))
    : quiet("Nothing has been accepted: it is as it was fitted.");
}

function actionLine({ id, time, who, action, event, detail }) {
  const text = (event && ON_AN_EVENT[action]) || action;
  const said = action === "shelved" ? detail.replace(/^until (\S+) ?/, (_, until) => `until ${moment(until)}. `) : detail;
  return [id, moment(time), who ?? "someone", [text, " ", event && h("a", { href: link({ event }) }, "an event"), event && said && ": ", said]];
}

export function render(data, plant) {
  const { status, readings, work, actions, models, trend } = data, { asset } = status, { me } = plant;
  const more = !address().has("actions") && actions.length > ACTIONS;
  const rows = { value: address().get("rows") ?? "", onchange: ({ target }) => (location.hash = linkWith({ rows: target.value })) };
  return [
    heading(asset),
    controls(
      badge(status.state),
      h("a", { href: link({ view: "history", asset }) }, "Its history"),
      operates(me) && (status.shelved_until ? button("Unshelve…", () => unshelve(asset)) : button("Shelve…", () => shelve(asset)))),
    onlyViewing(me),
    summary(data),
    worklist(work.events, plant),
    work.total > work.events.length && quiet(`${counted(work.total - work.events.length, "more event")} to work. They are in its history.`),
    notices("Notices", asset, status.notices),
    h("h2", { id: "trends" }, "Trends"),
    controls(field("Span", select(SPANS, rows))),
    trend.time.length > 0 && trends(`${address().getAll("channel")} ${rows.value}`, trend, work.events.find(({ state, cleared }) => isFault(state) && !cleared)),
    h("h2", null, "Channels"),
    channelTable(readings, status, trend.channels.map(({ name }) => name)),
    h("h2", null, "Model"),
    modelHistory(asset, models.accepted, me),
    controls(button("Download the model in use", () => attempt("The download failed", () => download(`${assetRoute(asset)}/model`, {}, `${asset}.offnormal`)))),
    h("h2", null, "Who did what"),
    actions.length ? table("Who did what", ["When", "Who", "What"], actions.slice(0, more ? ACTIONS : undefined).map(actionLine)) : quiet("Nothing yet."),
    more && h("p", null, h("a", { href: linkWith({ actions: 1 }) }, "Show more")),
  ];
}
