// Brings a saved page to life: draws each chart when it comes into view, follows links into folded parts, and prints.
"use strict";

(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const sources = new Map(all("[data-draw]").map((chart) => [chart, chart.firstElementChild.textContent]));
  const widths = new Map(); // at which each chart was last drawn

  function draw(chart) {
    if (!chart.checkVisibility() || widths.get(chart) === chart.clientWidth) return;
    if (!window.Plotly && chart.dataset.draw !== "timeline") return;
    const first = !widths.has(chart);
    widths.set(chart, chart.clientWidth);
    const canvas = offnormal[chart.dataset.draw](chart, JSON.parse(sources.get(chart)));
    if (first && chart.dataset.draw === "trend") canvas.on("plotly_relayout", (change) => follow(chart, change));
  }

  // The trends of one event share their time axis.
  let following = false;
  async function zoom(charts, range) {
    following = true;
    const change = range ? { "xaxis.range": range } : { "xaxis.autorange": true };
    charts.forEach(draw);
    await Promise.all(charts.map((chart) => Plotly.relayout(chart.lastElementChild, structuredClone(change))));
    following = false;
  }

  function follow(chart, change) {
    if (following || !Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    const others = all("[data-draw]", chart.parentElement).filter((other) => other !== chart);
    zoom(others, change["xaxis.autorange"] ? null : chart.lastElementChild.layout.xaxis.range);
  }

  const near = new Set();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
    near.forEach(draw);
  }, { rootMargin: "400px" });
  sources.forEach((_, chart) => watcher.observe(chart));
  addEventListener("resize", () => near.forEach(draw));
  addEventListener("toggle", () => near.forEach(draw), true);

  // A table that is too wide for the window becomes a card for each line, so that no number is cut.
  function fitTables() {
    for (const table of all(".scroll > table:not(.matrix)")) {
      const titles = all("thead th", table).map((title) => title.textContent);
      for (const cell of all("tbody td", table)) cell.dataset.title = cell.colSpan > 1 ? "" : titles[cell.cellIndex] ?? "";
      table.classList.remove("stacked");
      table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
    }
  }
  fitTables();
  addEventListener("resize", fitTables);
  addEventListener("toggle", fitTables, true);

  function unfold(id) {
    for (let part = document.getElementById(id); part; part = part.parentElement) {
      if (part.tagName === "DETAILS") part.open = true;
    }
  }
  unfold(location.hash.slice(1));
  addEventListener("hashchange", () => unfold(location.hash.slice(1)));
  addEventListener("click", ({ target }) => {
    const link = target.closest("a[href^='#']"), button = target.closest("[data-zoom]");
    if (link) unfold(link.hash.slice(1));
    if (button) {
      const { clock, range } = JSON.parse(button.dataset.zoom);
      zoom(all("[data-draw=trend]", button.closest("details")), range?.map((time) => offnormal.onAxis(clock, time)));
    }
  });

  // Plots have a fixed size in pixels, so the page takes the paper's width before they are drawn for it.
  let unfolded = [];
  addEventListener("beforeprint", () => {
    unfolded = all("details[data-print]:not([open])");
    unfolded.forEach((part) => (part.open = true));
    document.documentElement.classList.add("paper");
    sources.forEach((_, chart) => draw(chart));
  });
  addEventListener("afterprint", () => {
    unfolded.forEach((part) => (part.open = false));
    document.documentElement.classList.remove("paper");
    near.forEach(draw);
  });
})();
