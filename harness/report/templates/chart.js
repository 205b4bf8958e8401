// Memory over time: areas that are stacked, lines over them, and a strip of tests and ranges above.
const COLOURS = ["#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#76b7b2", "#edc948", "#9c755f", "#bab0ac"];
const MARGIN = { left: 72, right: 16, top: 12, bottom: 24 };
const STRIP = 16;
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function ticks(least, most, steps, count = 6) {
  const step = steps.find((step) => (most - least) / step <= count);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, index) => (first + index) * step);
}

const BYTE_STEPS = Array.from({ length: 62 }, (_, power) => 2 ** power);
const ROUND_STEPS = Array.from({ length: 18 }, (_, power) => 10 ** (power - 3)).flatMap((ten) => [ten, 2 * ten, 5 * ten]);

// A level holds until the next point.
const corners = (points, end) => points.flatMap(([at, level], index) => [[at, level], [points[index + 1]?.[0] ?? end, level]]);

function stacked(areas) {
  let floor = [];
  return areas.map((area) => {
    const points = area.points.map(([at, level], index) => [at, level + (floor[index]?.[1] ?? 0)]);
    floor = points;
    return { ...area, points };
  });
}

function spanMarks(span, x, bottom, isLabelled) {
  const [name, failed, began, ended] = span;
  const place = { x: x(began), width: Math.max(x(ended) - x(began), 2) };
  const marks = [svg("rect", { ...place, y: MARGIN.top, height: STRIP, class: failed ? "span failed" : "span" }, svg("title", {}, name))];
  const short = name.split("::").pop();
  if (failed) marks.push(svg("rect", { ...place, y: MARGIN.top + STRIP, height: bottom - MARGIN.top - STRIP, class: "shade" }));
  if (isLabelled) marks.push(svg("text", { x: place.x + place.width, y: MARGIN.top - 2, class: "failed", "text-anchor": "end" }, short));
  else if (!failed && place.width > 7 * short.length) marks.push(svg("text", { x: place.x + 3, y: MARGIN.top + 12, class: "on-span" }, short));
  return marks;
}

// An axis turns seconds into its own unit. Work is counted in launches, copies and waits.
const SECONDS = { at: (seconds) => seconds, label: (at) => `${+at.toFixed(3)} s`, least: 0.001 };

function workAxis(samples) {
  function at(seconds) {
    const next = samples.findIndex(([time]) => time >= seconds);
    if (next <= 0) return samples.at(next)[4];
    const [before, after] = [samples[next - 1], samples[next]];
    return before[4] + ((after[4] - before[4]) * (seconds - before[0])) / (after[0] - before[0]);
  }
  return { at, label: (calls) => `${calls.toLocaleString("en")}${calls ? "" : " calls"}`, least: 6 };
}

function drawChart(figure, axis, { areas = [], lines = [], spans = [], peak = null, height = 260 }) {
  const moved = (series) => ({ ...series, points: series.points.map(([seconds, level]) => [axis.at(seconds), level]) });
  const peakLevel = areas.reduce((sum, area) => sum + (area.points.findLast(([seconds]) => seconds <= peak + 1e-6)?.[1] ?? 0), 0);
  [areas, lines] = [areas.map(moved), lines.map(moved)];
  spans = spans.map(([name, failed, began, ended]) => [name, failed, axis.at(began), axis.at(ended)]);
  const width = Math.max(figure.clientWidth, 240), bottom = height - MARGIN.bottom;
  const layers = stacked(areas), points = [...layers, ...lines].flatMap((series) => series.points);
  const end = Math.max(...points.map(([at]) => at), axis.least) * 1.02;
  const least = Math.min(0, ...points.map(([, level]) => level)), most = Math.max(1024, ...points.map(([, level]) => level)) * 1.05;
  const top = MARGIN.top + (spans.length ? STRIP + 4 : 0);
  const x = (at) => MARGIN.left + (Math.min(at, end) / end) * (width - MARGIN.left - MARGIN.right);
  const y = (level) => bottom - ((level - least) / (most - least)) * (bottom - top);
  const trace = (series) => corners(series.points, end).map(([at, level]) => `${x(at).toFixed(1)},${y(level).toFixed(1)}`).join(" ");
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Memory over time" });

  for (const level of ticks(least, most, BYTE_STEPS)) {
    chart.append(svg("line", { x1: x(0), x2: x(end), y1: y(level), y2: y(level), class: "grid" }));
    chart.append(svg("text", { x: x(0) - 6, y: y(level) + 4, "text-anchor": "end" }, size(level)));
  }
  for (const at of ticks(0, end, ROUND_STEPS, width < 500 ? 3 : 6)) {
    chart.append(svg("text", { x: x(at), y: height - 6, "text-anchor": "middle" }, axis.label(at)));
  }
  for (const layer of [...layers].reverse()) {
    const outline = `${x(0)},${y(0)} ${trace(layer)} ${x(end)},${y(0)}`;
    chart.append(svg("polygon", { points: outline, class: "area", color: layer.colour }, svg("title", {}, layer.name)));
  }
  for (const line of lines) {
    chart.append(svg("polyline", { points: trace(line), class: line.dashed ? "line dashed" : "line", color: line.colour }));
  }
  const firstFailure = spans.find(([, failed]) => failed);
  for (const span of spans) chart.append(...spanMarks(span, x, bottom, span === firstFailure));
  if (peak !== null) {
    const at = x(axis.at(peak)), onLeft = at < MARGIN.left + 60;
    chart.append(svg("line", { x1: at, x2: at, y1: top, y2: bottom, class: "peak" }), svg("circle", { cx: at, cy: y(peakLevel), r: 3 }));
    chart.append(svg("text", { x: at + (onLeft ? 6 : -6), y: top + 10, "text-anchor": onLeft ? "start" : "end" }, "peak"));
  }
  const key = (kind) => (series) => html("span", {}, html("i", { class: kind, style: `color: ${series.colour}` }), series.name);
  figure.replaceChildren(chart, html("figcaption", {}, ...areas.map(key("area")), ...lines.map(key("line"))));
}

const sampled = (series, step, colour) => ({ name: series.name, colour, points: series.bytes.map((level, index) => [index * step, level]) });

function timelineLines(samples) {
  const columns = [["meter", "#b3261e"], ["live", "#1f5fbf"], ["private host memory", "#6e7781"]];
  return columns.map(([name, colour], index) => ({
    name, colour, dashed: name === "live",
    points: samples.filter((sample) => sample[index + 1] !== null).map((sample) => [sample[0], sample[index + 1]]),
  }));
}

// With pools, the meter shows their reserve, which would dwarf their contents. That has a chart of its own.
function drawMemory(figure, key, axis) {
  const chart = data.charts[key], [meter, live, host] = timelineLines(data.timelines[key]);
  const has = (line) => line.points.length;
  if (!chart) return drawChart(figure, axis, { lines: [meter, live, host].filter(has) });
  const lines = [...(chart.pools ? [] : [{ ...meter, colour: "#1c2128" }]), ...(figure.dataset.host ? [host] : [])];
  drawChart(figure, axis, {
    areas: chart.layers.map((layer, index) => sampled(layer, chart.step, COLOURS[index])),
    lines: lines.filter(has),
    spans: chart.spans,
    peak: chart.peak_seconds ?? null,
  });
}

function drawPools(section, key, axis) {
  section.replaceChildren();
  const chart = data.charts[key];
  for (const [used, reserved] of chart?.pools ?? []) {
    const figure = html("figure", {});
    section.append(html("h3", {}, "Used against reserved"), figure);
    drawChart(figure, axis, { areas: [sampled(used, chart.step, COLOURS[0])], lines: [sampled(reserved, chart.step, "#1c2128")], height: 170 });
  }
}

let chosenAxis = "seconds";

function drawCharts() {
  const figure = document.querySelector("#detail [data-chart]");
  if (!figure) return;
  const key = figure.dataset.chart, samples = data.timelines[key], hasWork = samples.at(-1)[4] > 0;
  const axis = hasWork && chosenAxis === "work" ? workAxis(samples) : SECONDS;
  drawMemory(figure, key, axis);
  for (const section of document.querySelectorAll("#detail [data-pools]")) drawPools(section, key, axis);
  for (const button of document.querySelectorAll("#detail [data-axis]")) {
    button.parentElement.hidden = !hasWork;
    button.setAttribute("aria-pressed", button.dataset.axis === chosenAxis);
  }
}

addEventListener("resize", drawCharts);
addEventListener("click", ({ target }) => {
  if (!target.dataset?.axis) return;
  chosenAxis = target.dataset.axis;
  drawCharts();
});
