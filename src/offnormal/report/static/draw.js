// The drawing code of the report and of the live page. Needs style.css, and Plotly for all but `timeline`.
//
// Each function takes an element and plain data, and may be called again to redraw; a zoom survives that.
//   clock     {kind: "dated" | "numeric" | "rows", offset?: seconds east of UTC, label?: the axis title, unit?}
//   time      rising numbers on that clock; seconds since 1970 where it is dated
//   a series  as long as `time`; null breaks the line
//   marks     [{time, label}]: vertical lines
//   extent    [low, high]: the range of an axis, until the reader zooms in
//
//   timeline(element, {clock, range: [start, end], lanes: [{name, spans: [[start, end, state]]}], note?: {text, time}})
//   score(element, {clock, time, score, peak?, range?, marks?})
//   trend(element, {clock, name, unit?, words?, time, measured, peak?, lower, upper, failed?, range?, marks?, extent?})
//   residual(element, {clock, name, unit?, time, median, lower, upper, limit?, notices, range, marks, extent?})
//   load(element, {clock, name, unit?, load: {name, unit?}, time, x, y, range, extents})
//   curves(element, {name, x, axis, series: {name: values}})
//
// In thinned data `score` and `measured` hold each interval's lowest value, and `peak` its highest.
// Users' text goes through textContent, or through `plain` where Plotly must draw it.
"use strict";

window.offnormal = (() => {
  const INK = "#1c2530", GRID = "#e6e9ed", BLUE = "#0072b2", RED = "#b84a00", GREEN = "#007a5a";
  const STATES = {
    normal: "Normal", process_fault: "Process fault", unknown_fault: "Unknown fault", sensor_fault: "Sensor fault",
    warming_up: "Warming up", off: "Off", no_data: "No data",
  };

  const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

  // Dates go to Plotly as text: it would read a number in the browser's time zone.
  const onAxis = (clock, time) =>
    clock.kind === "dated"
      ? new Date((time + (clock.offset || 0)) * 1000).toISOString().slice(0, 23).replace("T", " ")
      : time;

  const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 10 });

  function moment(clock, time) {
    if (clock.kind === "dated") return onAxis(clock, time).slice(0, 19).replace(/:00$/, "");
    return clock.kind === "rows" ? `row ${figure(Math.round(time))}` : `${figure(time)} ${clock.unit ?? ""}`.trim();
  }

  function make(tag, className, text) {
    const element = document.createElement(tag);
    element.className = className;
    if (text !== undefined) element.textContent = text;
    return element;
  }

  function timeline(element, { clock, range: [first, last], lanes, note }) {
    const share = (length) => `${(100 * length) / (last - first || 1)}%`;
    const rows = lanes.map(({ name, spans }) => {
      const strip = make("div", "strip");
      for (const [start, end, state] of spans) {
        const span = make("i", `fill ${state}`);
        span.title = `${STATES[state]}: ${moment(clock, start)} to ${moment(clock, end)}`;
        span.style.left = share(start - first);
        span.style.width = share(end - start);
        strip.append(span);
      }
      strip.role = "img";
      strip.ariaLabel = [...new Set(spans.map((span) => STATES[span[2]]))].join(", ");
      const row = make("div", "lane"), label = make("span", "lane-name", name);
      label.title = name;
      row.append(label, strip);
      return row;
    });
    const ends = make("div", "lane-ends");
    ends.append(make("span", "", moment(clock, first)), make("b", "", note?.text), make("span", "", moment(clock, last)));
    if (note) ends.firstChild.style.flexBasis = share(note.time - first); // the note starts under its time, room allowing
    element.replaceChildren(...rows, ends);
  }

  // A point with no neighbour has no line: without a marker a lone spike would vanish.
  function inkLine(name, x, y, hovertemplate) {
    const lone = y.map((value, i) => value !== null && (y[i - 1] ?? null) === null && (y[i + 1] ?? null) === null);
    const line = { type: "scatter", mode: "lines", name, x, y, hovertemplate, line: { color: INK, width: 1.2 } };
    if (!lone.includes(true)) return line;
    return { ...line, mode: "lines+markers", marker: { color: INK, size: lone.map((is) => (is ? 4 : 0)), line: { width: 0 } } };
  }

  // Thinned data is filled between its extremes: one line through both would pass for an oscillation.
  const signal = (name, x, low, high, hover) => high
    ? [band(x, low, high, `${INK}99`), inkLine(`${name}, lowest`, x, low, hover), inkLine(`${name}, highest`, x, high, hover)]
    : [inkLine(name, x, low, hover)];

  // One closed outline for each unbroken stretch: a fill between two lines would bridge the gaps.
  function band(x, lower, upper, fillcolor) {
    const outline = { x: [], y: [] };
    let rows = [];
    for (let i = 0; i <= x.length; i++) {
      if (i < x.length && lower[i] !== null && upper[i] !== null) {
        rows.push(i);
      } else if (rows.length) {
        const back = rows.toReversed();
        outline.x.push(...rows.map((j) => x[j]), ...back.map((j) => x[j]), null);
        outline.y.push(...rows.map((j) => upper[j]), ...back.map((j) => lower[j]), null);
        rows = [];
      }
    }
    return { ...outline, type: "scatter", mode: "none", fill: "toself", fillcolor, hoverinfo: "skip" };
  }

  function timeLayout({ clock, range, marks = [] }) {
    const title = clock.label ?? { dated: "", numeric: "time", rows: "row" }[clock.kind];
    return {
      xaxis: {
        type: clock.kind === "dated" ? "date" : "linear", title: { text: plain(title), standoff: 4, font: { size: 11 } },
        ...(clock.kind === "dated" ? { hoverformat: "%Y-%m-%d %H:%M:%S" } : { hoverformat: ",.10~r", exponentformat: "none", separatethousands: true }),
        ...(range && { range: range.map((time) => onAxis(clock, time)) }),
      },
      shapes: marks.map(({ time }, i) => ({
        type: "line", x0: onAxis(clock, time), x1: onAxis(clock, time), yref: "paper", y0: 0, y1: 1,
        line: { color: "#5b6672", width: 1, dash: i ? "dot" : "solid" },
      })),
      // Onset and alarm are often a few rows apart, so their labels lean away from each other.
      annotations: marks.map(({ time, label }, i) => ({
        x: onAxis(clock, time), yref: "paper", y: 1, text: plain(label), showarrow: false, font: { size: 11 },
        xanchor: i ? "left" : "right", yanchor: i > 1 ? "top" : "bottom", bgcolor: "#ffffffc0",
      })),
    };
  }

  // The range of the values that are drawn between two times, with a margin; or nothing, where none is.
  function valuesBetween(canvas, [first, last]) {
    const shown = (x) => x !== null && first <= x && x <= last; // dates are text, which sorts as they do
    const values = canvas.data.flatMap(({ x, y }) => y.filter((value, i) => value !== null && shown(x[i]))).concat(canvas.always);
    const heights = canvas.layout.yaxis.type === "log" ? values.filter((value) => value > 0).map(Math.log10) : values;
    const low = Math.min(...heights), high = Math.max(...heights), margin = 0.06 * (high - low || Math.abs(high) || 1);
    return heights.length ? [low - margin, high + margin] : undefined;
  }

  // A chart over time is zoomed in time alone, and its other axis then fits what is in view.
  function refit(canvas) {
    const { autorange, range } = canvas.layout.xaxis;
    const whole = autorange || String(range) === canvas.whole.x;
    const fitted = whole ? canvas.whole.y : valuesBetween(canvas, range);
    if (whole && !canvas.zoomed) return;
    canvas.zoomed = !whole;
    Plotly.relayout(canvas, fitted ? { "yaxis.range": [...fitted] } : { "yaxis.autorange": true });
  }

  // `always` holds the values that stay in view, such as a limit.
  function plotOverTime(element, name, traces, layout, height, always = []) {
    const whole = { x: String(layout.xaxis.range), y: layout.yaxis.range && [...layout.yaxis.range] };
    const canvas = plot(element, name, traces, { ...layout, yaxis: { ...layout.yaxis, fixedrange: true } }, height);
    if (!canvas.whole) canvas.on("plotly_relayout", (change) => Object.keys(change).some((key) => key.startsWith("xaxis.")) && refit(canvas));
    refit(Object.assign(canvas, { whole, always }));
    return canvas;
  }

  function plot(element, name, traces, layout, height) {
    if (!element.querySelector(".canvas")) element.replaceChildren(make("div", "caption"), make("div", "canvas"));
    const [caption, canvas] = element.children;
    caption.textContent = name;
    const axis = { gridcolor: GRID, zeroline: false, automargin: true, ticklabelstandoff: 3 };
    Plotly.react(canvas, traces, {
      height, width: element.clientWidth, uirevision: "kept", hovermode: "x unified", showlegend: false,
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
      font: { family: getComputedStyle(element).fontFamily, size: 12, color: INK },
      margin: { l: 52, r: 8, t: 22, b: 40 }, modebar: { bgcolor: "#ffffff00" },
      ...layout, xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis },
    }, { displaylogo: false, showTips: false, modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]] });
    return canvas;
  }

  function score(element, data) {
    const x = data.time.map((time) => onAxis(data.clock, time));
    const layout = timeLayout(data), top = (data.peak ?? data.score).reduce((most, y) => Math.max(most, y ?? 0), 1);
    // A large fault would press the limit against the floor of a linear axis.
    const log = top > 10, floor = data.score.reduce((least, y) => (y > 0 ? Math.min(least, y) : least), 0.5);
    layout.yaxis = log
      ? { type: "log", dtick: top > 1e5 ? undefined : 1, range: [Math.log10(Math.max(floor, 0.03)) - 0.1, Math.log10(top) + 0.15] }
      : { range: [0, top * 1.2] };
    layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line: { color: RED, width: 1.5, dash: "dash" } });
    layout.annotations.push({
      xref: "paper", x: 0, xanchor: "left", y: log ? 0 : 1, yanchor: "bottom", text: "alarm limit", showarrow: false,
      font: { color: RED }, bgcolor: "#ffffffc0",
    });
    const gutter = parseFloat(getComputedStyle(element).getPropertyValue("--gutter")); // in line with a timeline's strips
    layout.margin = { l: Math.max(gutter, 36), r: 0, t: 22, b: 40 };
    return plotOverTime(element, "Score: distance from normal", signal("score", x, data.score, data.peak, "%{y:.3~r}"), layout, 190, [1]);
  }

  const titled = ({ name, unit }) =>
    !unit || [`[${unit}]`, `(${unit})`].some((end) => name.endsWith(end)) ? name : `${name} (${unit})`;
  const within = (extent) => (extent ? { range: extent } : {});

  function trend(element, data) {
    const x = data.time.map((time) => onAxis(data.clock, time)), hovertemplate = "%{y:.6~r}";
    const middle = (failed) => data.lower.map((lower, i) =>
      lower === null || Boolean(data.failed?.[i]) !== failed ? null : (lower + data.upper[i]) / 2);
    const line = { type: "scatter", mode: "lines", x, hoverinfo: "skip" };
    // One trace answers for both lines. Each would offer its nearest point, in rows where it has none.
    const told = {
      type: "scatter", mode: "none", x, y: data.lower.map((lower, i) => (lower === null ? null : (lower + data.upper[i]) / 2)),
      hovertemplate: x.map((_, i) => `${data.failed?.[i] ? "repaired" : "expected"} : ${hovertemplate}<extra></extra>`),
    };
    const layout = timeLayout(data);
    const words = data.words && [...data.words, "unknown state"];
    layout.yaxis = !words ? within(data.extent) : { tickvals: words.map((_, i) => i), ticktext: words.map(plain) };
    return plotOverTime(element, titled(data), [
      band(x, data.lower, data.upper, `${BLUE}2e`),
      { ...line, name: "expected", y: middle(false), line: { color: BLUE, width: 1, dash: "dot" } },
      { ...line, name: "repaired", y: middle(true), line: { color: GREEN, width: 2, dash: "6px,2px" } },
      told,
      ...signal("measured", x, data.measured, data.peak, hovertemplate),
    ], { ...layout, hoverdistance: 1 + element.clientWidth / x.length / 2 }, 215);
  }

  function residual(element, data) {
    const at = (time) => onAxis(data.clock, time), x = data.time.map(at), layout = timeLayout(data);
    layout.annotations.forEach((label) => Object.assign(label, { xanchor: "left", yanchor: "bottom" }));
    for (const y of data.limit ? [0, data.limit, -data.limit] : [0]) {
      const line = y ? { color: RED, width: 1, dash: "dash" } : { color: BLUE, width: 1 };
      layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line });
    }
    for (const [since, until] of data.notices) {
      layout.shapes.push({ type: "rect", layer: "below", x0: at(since), x1: at(until), yref: "paper", y0: 0, y1: 1, fillcolor: "#f0b42940", line: { width: 0 } });
    }
    const traces = [band(x, data.lower, data.upper, `${INK}33`), inkLine("median", x, data.median, "%{y:.4~r}")];
    return plotOverTime(element, `${titled(data)}: reading less expected`, traces, { ...layout, yaxis: within(data.extent) }, 250, [0]);
  }

  function load(element, data) {
    const [cmin, cmax] = data.range, when = (time) => moment(data.clock, time);
    const ticktext = data.range.map((time) => (data.clock.kind === "dated" ? when(time).slice(0, 10) : when(time)));
    const dots = {
      type: "scatter", mode: "markers", x: data.x, y: data.y, text: data.time.map(when), hovertemplate: "%{text}<br>%{x:.6~r}, %{y:.6~r}<extra></extra>",
      marker: { size: 4, color: data.time, cmin, cmax, colorscale: "Viridis", reversescale: true, colorbar: { thickness: 8, outlinewidth: 0, tickvals: data.range, ticktext } },
    };
    return plot(element, `${titled(data)} against ${titled(data.load)}`, [dots], {
      hovermode: "closest", yaxis: within(data.extents[1]),
      xaxis: { ...within(data.extents[0]), title: { text: plain(titled(data.load)), standoff: 4, font: { size: 11 } } },
    }, 250);
  }

  function curves(element, { name, x, axis, series }) {
    const colors = [BLUE, RED, GREEN, INK], dashes = ["solid", "dash", "dot", "dashdot"];
    const traces = Object.entries(series).map(([key, y], i) => ({
      type: "scatter", mode: "lines+markers", name: plain(key), x, y, hovertemplate: "%{y:.4~r}",
      line: { color: colors[i % 4], dash: dashes[i % 4] }, marker: { size: 5, symbol: i },
    }));
    return plot(element, name, traces, {
      showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
      xaxis: { title: { text: plain(axis), standoff: 4, font: { size: 11 } }, dtick: x.length < 12 ? 1 : undefined },
    }, 250);
  }

  return { STATES, moment, onAxis, timeline, score, trend, residual, load, curves };
})();
