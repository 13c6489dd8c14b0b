// The live page. It polls the HTTP routes, and draws with the report's draw.js.
// Users' text goes only through textContent. The token stays in this tab's storage, and leaves it only in a header.
"use strict";

const EVERY = 2000; // ms between polls
const MOST_EVENTS = 200;
const URGENCY = ["process_fault", "unknown_fault", "sensor_fault", "no_data", "warming_up", "off", "normal"];
const { STATES } = offnormal;

const $ = (id) => document.getElementById(id);
const number = (value) => (value === null ? "n/a" : String(Number(value.toPrecision(4))));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const spoken = (time) => time.replace("T", " ");
const local = (time) => new Date(time).toLocaleString();
const link = (asset) => `#${new URLSearchParams({ asset })}`;
const route = (asset) => `assets/${encodeURIComponent(asset)}`;

const carried = new URLSearchParams(location.hash.slice(1)).get("token"); // by the link that `serve` prints
if (carried) {
  sessionStorage.setItem("token", carried);
  history.replaceState(null, "", location.pathname);
}

let shown = null; // the asset whose trends are drawn
let round = 0; // answers of an earlier round of polls are dropped
let timer;

async function ask(path, method = "GET", body = undefined) {
  const token = sessionStorage.getItem("token");
  const answer = await fetch(`v1/${path}`, {
    method, body: JSON.stringify(body), cache: "no-store", signal: AbortSignal.timeout(10000),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
  });
  if (answer.ok) return answer.json();
  throw Object.assign(new Error(`The service answered ${answer.status}.`), { status: answer.status });
}

async function act(...request) {
  $("trouble").hidden = true;
  try {
    await ask(...request);
  } catch (error) {
    Object.assign($("trouble"), { hidden: false, textContent: `That was not saved. ${error.message}` });
  }
  refresh();
}

function make(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

// Elements are kept from poll to poll, so that a click or the focus never lands on one that has just gone.
function fill(parent, template, items, keyOf, update) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const children = items.map((item) => {
    const child = old.get(keyOf(item)) ?? $(template).content.firstElementChild.cloneNode(true);
    child.key = keyOf(item);
    update(child, item);
    return child;
  });
  if (children.length !== old.size || children.some((child, i) => child !== parent.children[i])) {
    parent.replaceChildren(...children);
  }
}

function put(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function badge(element, state) {
  element.className = `badge ${state}`;
  put(element, STATES[state]);
}

function banner(state, headline, detail = "") {
  $("banner").className = `banner ${state}`;
  put($("banner").firstElementChild, headline);
  put($("banner").lastElementChild, detail);
  document.title = `${headline} - offnormal`;
}

function diagnosis({ state, fault, sensors, evidence }) {
  if (state === "process_fault") return fault;
  if (state === "sensor_fault") return `${sensors.replaceAll("|", ", ")}: ${fault.replaceAll("_", " ") || "failed"}`;
  return evidence.length ? `Abnormal, mostly in ${evidence[0].channel}` : "Abnormal";
}

function showEvents(parent, events, assets) {
  fill(parent, "event", events, (event) => event.id, (element, event) => {
    const part = (selector) => element.querySelector(selector);
    const shelved = !event.cleared && assets.get(event.asset)?.shelved_until;
    badge(part(".badge"), event.state);
    put(part("h3"), diagnosis(event));
    put(part("a"), event.asset + (shelved ? " (shelved)" : ""));
    part("a").href = link(event.asset);
    put(part(".when"), event.cleared ? `${spoken(event.onset)} to ${spoken(event.cleared)}` : `Since ${spoken(event.onset)}`);
    put(part(".remark"), [
      event.confidence !== null && `Confidence ${Math.round(100 * event.confidence)}%.`,
      event.runner_up && `Next best: ${event.runner_up}.`, event.remark,
    ].filter(Boolean).join(" "));
    put(part(".acknowledged"), event.acknowledged ? `Acknowledged ${local(event.acknowledged)} ${event.note}` : "");
    part("button").hidden = Boolean(event.acknowledged);
    part("button").onclick = () => act(`events/${event.id}/acknowledge`, "POST", {});
    part("ul").replaceChildren(...event.evidence.slice(0, 3).map((item) =>
      make("li", "", `${item.channel}: ${number(item.measured)}, expected ${number(item.expected)}`)));
  });
}

function showAssets(assets) {
  const wanted = $("filter").value.toLowerCase();
  const inState = (state) => assets.filter((asset) => asset.state === state).length;
  $("counts").replaceChildren(...URGENCY.filter(inState).map((state) =>
    make("span", `badge ${state}`, `${STATES[state]}: ${inState(state)}`)));
  const matching = assets.filter(({ asset }) => asset.toLowerCase().includes(wanted));
  fill($("assets"), "asset", matching, ({ asset }) => asset, (element, asset) => {
    const [name, state, note] = element.children;
    Object.assign(element, { className: `asset ${asset.state}`, href: link(asset.asset), ariaCurrent: asset.asset === shown });
    put(name, asset.asset);
    badge(state, asset.state);
    put(note, asset.shelved_until ? "Shelved" : asset.state === asset.row?.state ? asset.row.fault : "");
  });
}

function showBanner(assets) {
  const total = (field) => assets.reduce((sum, asset) => sum + asset[field], 0);
  const worst = assets[0]?.state, open = total("open_events");
  const silent = assets.filter((asset) => asset.state === "no_data").length;
  const silence = silent ? `No data from ${silent} of ${counted(assets.length, "asset")}.` : "";
  if (!assets.length) banner("no_data", "No assets yet", "Each appears with its first sample.");
  else if (open) banner(worst, counted(open, "open event"), `${total("unacknowledged")} not acknowledged. ${silence}`);
  else banner(worst === "off" && assets.at(-1).state === "normal" ? "normal" : worst, "No open event", silence);
}

function showTrends(trend, event) {
  const dated = trend.clock === "dated";
  const zoned = (text) => (/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`);
  const seconds = (text) => (dated ? Date.parse(zoned(text)) / 1000 : Number(text));
  const last = trend.time.at(-1), time = trend.time.map(seconds);
  const clock = { kind: trend.clock, offset: dated ? Math.round(seconds(last.slice(0, 19)) - Math.floor(seconds(last))) : 0 };
  const range = [time[0], time.at(-1)], spans = [];
  trend.state.forEach((state, i) => {
    const end = Math.min(time[i + 1] ?? time[i], time[i] + trend.gap), span = spans.at(-1);
    if (span?.[2] === state && span[1] === time[i]) span[1] = end;
    else spans.push([time[i], end, state]);
  });
  const marks = ["onset", "raised"].filter(() => event).map((label) => ({ label, time: seconds(event[label]) }))
    .filter((mark) => mark.time >= range[0]);
  offnormal.timeline($("timeline"), { clock, range, lanes: [{ name: "State", spans }] });
  offnormal.score($("score"), { clock, time, range, marks, score: trend.score });
  // All are laid out before any is drawn, so that each knows its width.
  while ($("trends").children.length < trend.channels.length) $("trends").append(make("div", "chart", ""));
  trend.channels.forEach(({ name, unit, words, measured, expected, spread }, i) => {
    const edge = (side) => expected.map((value, j) => (value === null || spread[j] === null ? null : value + 3 * side * spread[j]));
    const failed = trend.sensors.map((sensors) => `|${sensors}|`.includes(`|${name}|`));
    offnormal.trend($("trends").children[i], {
      clock, time, range, marks, name, unit, words, measured, failed, lower: edge(-1), upper: edge(1),
    });
  });
  if ($("channel").length !== trend.names.length + 1) {
    $("channel").replaceChildren(new Option("Channels behind the last event", ""), ...trend.names.map((name) => new Option(name, name)));
  }
}

// A chart keeps its zoom between redraws, which would be wrong for another channel.
function clearCharts() {
  for (const canvas of $("charts").querySelectorAll(".canvas")) Plotly.purge(canvas);
  $("score").replaceChildren();
  $("trends").replaceChildren();
}

async function showDetail(asset, event, current) {
  put($("name"), asset.asset);
  const shelf = asset.shelved_until ? ` Shelved until ${local(asset.shelved_until)}. ${asset.shelved_for}` : "";
  put($("seen"), (asset.seen ? `Last sample: ${local(asset.seen)}.` : "No sample yet.") + shelf);
  $("unshelve").hidden = !asset.shelved_until;
  const query = $("channel").value ? `?${new URLSearchParams({ channel: $("channel").value })}` : "";
  const trend = await ask(`${route(asset.asset)}/trend${query}`);
  if (!current()) return;
  $("charts").hidden = !trend.time.length;
  if (trend.time.length) showTrends(trend, event);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round, current = () => mine === round;
  try {
    const [{ assets }, open, cleared] = await Promise.all([
      ask("assets"), ask(`events?open=true&limit=${MOST_EVENTS}`), ask("events?open=false&limit=10"),
    ]);
    if (!current()) return;
    assets.sort((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
    const named = new Map(assets.map((asset) => [asset.asset, asset]));
    const asset = named.get(new URLSearchParams(location.hash.slice(1)).get("asset")) ?? named.get(shown) ?? assets[0];
    if (asset?.asset !== shown) {
      shown = asset?.asset;
      $("channel").replaceChildren();
      clearCharts();
    }
    Object.assign($("plant"), { hidden: false, className: "" });
    $("login").hidden = true;
    $("detail").hidden = !asset;
    put($("updated"), `Updated ${new Date().toLocaleTimeString()}`);
    put($("open-note"), { 0: "None.", [MOST_EVENTS]: `The newest ${MOST_EVENTS}.` }[open.events.length] ?? "");
    put($("cleared-note"), cleared.events.length ? "" : "None.");
    showBanner(assets);
    showAssets(assets);
    showEvents($("open"), open.events, named);
    showEvents($("cleared"), cleared.events, named);
    if (asset) await showDetail(asset, [...open.events, ...cleared.events].find((event) => event.asset === shown), current);
  } catch (error) {
    if (!current()) return;
    $("plant").className = "stale";
    if (error.status === 401) {
      banner("caution", sessionStorage.getItem("token") ? "That token is not accepted" : "This service needs its token");
      $("login").hidden = false;
      return;
    }
    $("channel").replaceChildren(); // a new model may lack the chosen one
    banner("no_data", "No answer from the service", `What is shown is out of date. ${error.message}`);
  }
  if (current()) timer = setTimeout(refresh, EVERY);
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  $("token").value = "";
  refresh();
};
$("shelf").onsubmit = (event) => {
  event.preventDefault();
  act(`${route(shown)}/shelve`, "POST", { seconds: Number($("seconds").value), reason: $("reason").value });
};
$("unshelve").onclick = () => act(`${route(shown)}/shelve`, "DELETE");
$("filter").oninput = refresh;
$("channel").onchange = () => {
  clearCharts();
  refresh();
};
addEventListener("hashchange", () => refresh().then(() => $("detail").scrollIntoView({ block: "nearest" })));
refresh();
