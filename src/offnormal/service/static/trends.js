// A trend of the service as charts, drawn with the report's draw.js.

import { h, patch } from "./dom.js";
import { button } from "./parts.js";
import { hasZone } from "./words.js";

export const BAND = 3; // standard deviations on each side of what is expected
const GAP = 5; // periods in the shortest gap
const UNITS = { 0.001: "ms", 1: "s", 60: "min", 3600: "h", 86400: "d" };

let plotly; // it is 5 MB, so only a view with charts loads it

const loadPlotly = () => (plotly ??= new Promise((onload, failed) => {
  function onerror() {
    script.remove();
    plotly = null;
    failed();
  }
  const script = document.head.appendChild(Object.assign(document.createElement("script"), { src: "static/plotly.js", onload, onerror }));
}));

const seconds = (trend, text) => (trend.clock === "dated" ? Date.parse(hasZone(text) ? text : `${text}Z`) / 1000 : Number(text));

// A row without data goes into each gap, so that no line, band or state is drawn across it.
function withGaps(trend) {
  const times = trend.time.map((text) => seconds(trend, text));
  const parted = (series, filler = () => null) =>
    series.flatMap((value, i) => (times[i + 1] - times[i] > trend.gap ? [value, filler(i)] : [value]));
  const channel = (one) => ({ ...one, measured: parted(one.measured), expected: parted(one.expected), spread: parted(one.spread) });
  return {
    ...trend,
    times: parted(times, (i) => times[i] + trend.gap / GAP),
    state: parted(trend.state, () => "no_data"),
    sensors: parted(trend.sensors),
    score: parted(trend.score),
    channels: trend.channels.map(channel),
  };
}

function timeAxis(trend, event) {
  const time = trend.times, last = trend.time.at(-1), range = [time[0], time.at(-1)];
  const unit = trend.clock === "numeric" && UNITS[trend.seconds];
  const offset = hasZone(last) ? -60 * new Date(event?.onset ?? last).getTimezoneOffset() : 0;
  const clock = { kind: trend.clock, offset, ...(unit && { unit, label: `time (${unit})` }) };
  const marks = ["onset", "raised", "cleared"].filter((label) => event?.[label]).map((label) => ({ label, time: seconds(trend, event[label]) }));
  return { clock, time, range, marks: marks.filter((mark) => mark.time >= range[0]) };
}

function stateSpans(states, time) {
  const spans = [];
  states.forEach((state, i) => {
    const end = time[i + 1] ?? time[i];
    if (spans.at(-1)?.[2] === state) spans.at(-1)[1] = end;
    else spans.push([time[i], end, state]);
  });
  return spans;
}

function drawChannel(element, trend, { name, unit, words, measured, expected, spread }, axis) {
  const edge = (side) => expected.map((value, i) => (value === null || spread[i] === null ? null : value + BAND * side * spread[i]));
  const failed = trend.sensors.map((sensors) => `|${sensors}|`.includes(`|${name}|`));
  return offnormal.trend(element, { ...axis, name, unit, words, measured, failed, lower: edge(-1), upper: edge(1) });
}

// A zoom goes to all the charts, and holds their rows: new samples would push what is being looked at out of them.
function followZoom(root, canvas) {
  if (canvas.followed) return;
  canvas.followed = true;
  canvas.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) return release(root);
    if (!Object.keys(change).some((name) => name.includes(".range["))) return;
    root.classList.add("held");
    for (const other of root.querySelectorAll(".canvas")) {
      if (other !== canvas) Plotly.relayout(other, { "xaxis.range": [...canvas.layout.xaxis.range] });
    }
  });
}

function release(root) {
  root.classList.remove("held");
  root.zooms += 1;
  drawAll(root);
}

function drawAll(root) {
  const { trend, event } = root.latest, axis = timeAxis(trend, event);
  const drawn = JSON.stringify([trend.time.at(-1), trend.time.length, trend.channels.map(({ name }) => name), axis.marks, root.clientWidth, root.zooms]);
  if (root.classList.contains("held") || drawn === root.drawn) return;
  root.drawn = drawn;
  const chart = (name, draw) => h("div", { key: `${root.zooms} ${name}`, className: "chart", draw: (element) => followZoom(root, draw(element)) });
  const sample = (look, text) => h("span", null, h("i", { className: look }), text);
  patch(root,
    h("div", { className: "key" },
      sample("measured", "Measured"), sample("band", "Expected"), sample("repaired", "Estimate for a failed sensor"),
      h("span", { className: "hold" }, "Zoomed, so new samples are not drawn. ", button("Show all", () => release(root)))),
    h("div", { className: "pair" }, trend.channels.map((channel) => chart(channel.name, (element) => drawChannel(element, trend, channel, axis)))),
    chart("", (element) => offnormal.score(element, { ...axis, score: trend.score })),
    h("div", { draw: (element) => offnormal.timeline(element, { ...axis, lanes: [{ name: "State", spans: stateSpans(trend.state, axis.time) }] }) }));
}

// `key` tells what was asked for: another choice gets new charts.
export const trends = (key, trend, event) => h("div", {
  key: `trends ${key}`,
  className: "trends",
  draw(root) {
    Object.assign(root, { latest: { trend: withGaps(trend), event }, zooms: root.zooms ?? 0 });
    loadPlotly().then(() => root.isConnected && drawAll(root), () => {}); // the next poll tries again
  },
});

// Plotly keeps listeners on the document for each chart, until it is told that the chart has gone.
new MutationObserver((changes) => {
  const gone = changes.flatMap((change) => [...change.removedNodes]).filter((node) => node.querySelectorAll && !node.isConnected);
  for (const canvas of gone.flatMap((node) => [...node.querySelectorAll(".canvas")])) Plotly.purge(canvas);
}).observe(document.querySelector("main"), { childList: true, subtree: true });
