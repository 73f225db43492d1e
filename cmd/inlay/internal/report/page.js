"use strict";
const profile = JSON.parse(document.getElementById("profile").textContent);
const simulated = profile.tile_bytes > 0;
const memoryKinds = ["weights", "state", "activations", "temporaries", "gaps"];

const count = (n) => n.toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const duration = (ns) => (ns < 1e6 ? `${(ns / 1e3).toFixed(1)} µs` : `${(ns / 1e6).toFixed(2)} ms`);
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 1);
const tileTotal = (m) => sum(memoryKinds, (kind) => m[kind]);
const colour = (kind) => `var(--${kind})`;

function bytes(n) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return unit ? `${(n / 1024 ** unit).toFixed(1)} ${["", "KiB", "MiB", "GiB", "TiB"][unit]}` : `${n} B`;
}

// Strings among the children become text nodes, so no name is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const bar = (x, y, width, height, paint, tip) => svg("rect", { x, y, width, height, style: `fill:${paint}`, "data-tip": tip });
const swatch = (paint) => html("span", { class: "swatch", style: `background:${paint}` });
const legend = (entries) => html("div", { class: "legend" }, entries.map(([paint, text]) => html("span", {}, swatch(paint), text)));

function section(id, width, title, caption, ...content) {
  document.getElementById("report").append(html("section", { id, class: width }, html("h2", {}, title), html("p", {}, caption), ...content));
}

document.addEventListener("pointermove", (event) => {
  const tip = document.getElementById("tip");
  tip.textContent = event.target.dataset?.tip ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
});

// A column has a title, a value to sort by, and optionally a way to show it.
function table(rows, columns, { short = false, search = false } = {}) {
  const body = html("tbody", {});
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const align = (column) => ({ class: rows.length && typeof column.value(rows[0]) === "number" ? "number" : "" });
  const lines = rows.map((row) => ({
    row,
    node: html("tr", {}, columns.map((c) => html("td", align(c), c.show ? c.show(c.value(row), row) : String(c.value(row))))),
  }));
  const heads = columns.map((column) => {
    const head = html("th", align(column), html("button", {}, column.title));
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      lines.sort((a, b) => sign * ((column.value(a.row) > column.value(b.row)) - (column.value(a.row) < column.value(b.row))));
      fill(body, {}, lines.map((line) => line.node));
    });
    return head;
  });
  filter.addEventListener("input", () => {
    for (const { node } of lines) node.hidden = !node.textContent.toLowerCase().includes(filter.value.toLowerCase());
  });
  fill(body, {}, lines.map((line) => line.node));
  return html("div", {}, search ? filter : [], html("div", { class: short ? "scroll short" : "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body)));
}

const allocationTable = (allocations) =>
  table(allocations, [
    { title: "Tensor", value: (a) => a.name },
    { title: "Kind", value: (a) => a.kind, show: (kind) => html("span", { style: "white-space:nowrap" }, swatch(colour(kind)), kind) },
    { title: "Size", value: (a) => a.bytes, show: bytes },
  ], { short: true });

function showTotals() {
  const verdict = document.getElementById("verdict");
  verdict.textContent = !simulated ? "host" : `${profile.fits ? "Fits" : "Does not fit"} on ${profile.target}`;
  verdict.classList.toggle("misfit", !profile.fits);
  const flops = sum(profile.ops, (op) => op.flops ?? 0);
  const seconds = simulated ? profile.cycles / profile.clock_hz : profile.time_ns / 1e9;
  const figures = simulated
    ? [
        [count(profile.cycles), `cycles, estimated (${duration(seconds * 1e9)})`],
        [`${(flops / seconds / 1e12 || 0).toFixed(2)} TFLOP/s`, "at that estimate"],
        [bytes(profile.exchange_bytes), "exchanged"],
        [`${count(profile.tiles_used)} of ${count(profile.tiles)}`, "tiles used"],
        [bytes(profile.max_tile_bytes), `on the fullest tile, of ${bytes(profile.tile_bytes)}`],
      ]
    : [[duration(profile.time_ns), "measured"], [`${(flops / seconds / 1e9 || 0).toFixed(1)} GFLOP/s`, "overall"]];
  figures.push([bytes(profile.total_bytes), "memory at the peak"]);
  const cells = figures.map(([figure, label]) => html("div", {}, html("b", {}, figure), html("span", {}, label)));
  document.getElementById("report").append(html("section", { id: "totals", class: "wide" }, cells));
  if (!profile.fits) {
    const over = profile.memory.filter((m) => tileTotal(m) > profile.tile_bytes).length;
    section("advice", "wide", "What to try", `${count(over)} of ${count(profile.tiles)} tiles are over their size.`,
      html("ul", {}, profile.advice.map((line) => html("li", {}, line))));
  }
}

const tileTip = (m, tile) => `Tile ${tile}: ${bytes(tileTotal(m))}\n${memoryKinds.map((kind) => `${kind} ${bytes(m[kind])}`).join("\n")}`;

function chipMap(kind) {
  const of = kind === "everything" ? tileTotal : (m) => m[kind];
  const most = largest(profile.memory, of);
  const columns = Math.max(Math.ceil(Math.sqrt(profile.tiles * 2.6)), 16);
  const paint = colour(kind === "everything" ? "weights" : kind);
  const shade = (share) => `color-mix(in srgb, ${paint} ${6 + 94 * share}%, var(--card))`;
  const cells = profile.memory.map((m, tile) =>
    bar(tile % columns, Math.floor(tile / columns), 0.9, 0.9,
      kind === "everything" && tileTotal(m) > profile.tile_bytes ? colour("bad") : shade(of(m) / most), tileTip(m, tile)));
  const keys = [[shade(0), "0"], [shade(1), bytes(most)], ...(profile.fits ? [] : [[colour("bad"), "over its size"]])];
  return [svg("svg", { viewBox: `0 0 ${columns} ${Math.ceil(profile.tiles / columns)}` }, cells), legend(keys)];
}

function showChip() {
  const choice = html("select", { "aria-label": "Memory shown" }, ["everything", ...memoryKinds].map((kind) => html("option", {}, kind)));
  const map = html("div", {}, chipMap("everything"));
  choice.addEventListener("change", () => map.replaceChildren(...chipMap(choice.value)));
  section("chip", "", "The chip", "Memory on each tile, at that tile's peak.", choice, map);
}

// chart draws stacks of [kind, value] side by side, with a line at the limit if that is in view.
function chart(stacks, height, tipOf, limit) {
  const width = 600, most = largest(stacks, (stack) => sum(stack, ([, value]) => value)), top = 16, scale = (height - top) / most;
  const step = width / stacks.length;
  const bars = stacks.flatMap((stack, i) => {
    let y = height;
    return stack.filter(([, value]) => value > 0).map(([kind, value]) => bar(i * step, (y -= value * scale), step, value * scale, colour(kind), tipOf(i)));
  });
  const rule = (value, paint, text, anchor) => [
    svg("line", { x1: 0, x2: width, y1: height - value * scale, y2: height - value * scale, style: `stroke:${paint}`, "stroke-dasharray": 4 }),
    svg("text", { x: anchor === "end" ? width : 0, y: top - 4, "text-anchor": anchor, style: `fill:${paint}` }, text),
  ];
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, "shape-rendering": "crispEdges" }, bars,
    rule(most, colour("faint"), bytes(most), "start"), limit < most ? rule(limit, colour("bad"), `red line: tile size, ${bytes(limit)}`, "end") : []);
}

function showTileMemory() {
  const stacks = profile.memory.map((m) => memoryKinds.map((kind) => [kind, m[kind]]));
  section("tiles", "", "Memory by tile", "Tile 0 is on the left. Code and stacks are not counted.",
    chart(stacks, 260, (tile) => tileTip(profile.memory[tile], tile), profile.tile_bytes),
    legend(memoryKinds.map((kind) => [colour(kind), `${kind} ${bytes(sum(profile.memory, (m) => m[kind]))}`])));
}

const stepTitle = (step) => (step.op < 0 ? step.name : `${profile.ops[step.op].name}: ${step.name}`);

function showTimeline() {
  const spans = profile.steps.flatMap((step) =>
    simulated ? [["sync", step.sync_cycles, step], [step.kind, step.cycles - step.sync_cycles, step]] : [[step.kind, step.time_ns ?? 0, step]]);
  const lanes = simulated ? ["sync", "exchange", "compute"] : ["compute", "transfer"];
  const length = (n) => (simulated ? `${count(n)} cycles` : duration(n));
  const total = sum(spans, ([, n]) => n) || 1;
  let x = 0;
  const bars = spans.filter(([, n]) => n > 0).map(([kind, n, step]) => {
    const width = (1200 * n) / total;
    x += width;
    return bar(x - width, 22 * lanes.indexOf(kind), width, 20, colour(kind), `${stepTitle(step)}\n${kind}, ${length(n)}${step.runs > 1 ? ` over ${count(step.runs)} runs` : ""}`);
  });
  const inLane = (lane) => sum(spans, ([kind, n]) => (kind === lane ? n : 0));
  section("timeline", "wide", "Timeline", "A step lasts as long as its slowest tile. A step in a loop is shown once, at its total length.",
    svg("svg", { viewBox: `0 0 1200 ${22 * lanes.length}` }, bars),
    legend(lanes.map((lane) => [colour(lane), `${lane} ${length(inLane(lane))} (${percent(inLane(lane) / total)})`])));
}

function showLiveMemory() {
  const resident = Math.min(sum(profile.memory, (m) => m.weights + m.state), ...profile.steps.slice(0, 1).map((step) => step.live_bytes));
  const stacks = profile.steps.map((step) => [["weights", resident], ["activations", step.live_bytes - resident]]);
  section("live", "", "Live memory", "On all tiles together, step by step.",
    chart(stacks, 170, (i) => `${stepTitle(profile.steps[i])}\n${bytes(profile.steps[i].live_bytes)}`, Infinity),
    legend([[colour("weights"), "weights and state"], [colour("activations"), "activations and temporaries"]]));
  section("peak", "", "At the peak", `What makes up ${bytes(profile.total_bytes)}.`, allocationTable(profile.peak));
}

function showFullest() {
  for (const { tile, contents } of profile.fullest.slice(0, 2)) {
    section(`tile-${tile}`, "", `Tile ${tile}`, `One of the fullest: it needs ${bytes(tileTotal(profile.memory[tile]))} of ${bytes(profile.tile_bytes)}.`, allocationTable(contents));
  }
}

function showOps() {
  const named = (name, op) => [name, op.merged ? html("small", {}, `with ${op.merged.join(", ")}`) : ""];
  const cost = simulated
    ? [
        { title: "Cycles", value: (op) => op.cycles, show: count },
        { title: "Share", value: (op) => op.cycles / (profile.cycles || 1), show: percent },
        { title: "Exchange", value: (op) => op.exchange_bytes, show: bytes },
        { title: "Balance", value: (op) => op.balance ?? 0, show: percent },
      ]
    : [
        { title: "Time", value: (op) => op.time_ns ?? 0, show: duration },
        { title: "Share", value: (op) => (op.time_ns ?? 0) / (profile.time_ns || 1), show: percent },
        { title: "GFLOP/s", value: (op) => op.flops / op.time_ns || 0, show: (rate) => (rate ? rate.toFixed(1) : "") },
      ];
  section("ops", "wide", "Operators", simulated ? "Balance is the share of all tiles' time that they are busy while the operator computes." : "Times are from one run.",
    table(profile.ops, [
      { title: "#", value: (op) => profile.ops.indexOf(op) + 1 },
      { title: "Name", value: (op) => op.name, show: named },
      { title: "Type", value: (op) => op.type },
      ...cost,
      { title: "Plan", value: (op) => (op.on_host ? "runs on the host, between segments" : (op.plan ?? []).join("; ")) },
    ], { search: true }));
}

function showLayouts() {
  const creators = (layout) => {
    const claims = layout.creators.map((c) =>
      `${c.name} (${c.type}, input ${c.input})${c.path.length ? ` through ${c.path.join(", ")}` : ""}${c.elements < layout.elements ? `: ${count(c.elements)} elements` : ""}`);
    return [...claims, ...(sum(layout.creators, (c) => c.elements) < layout.elements ? ["linear mapping"] : [])].join("; ");
  };
  section("layouts", "wide", "Layouts", "Who laid out each input and weight.",
    table(profile.layouts, [
      { title: "Value", value: (layout) => layout.value },
      { title: "Elements", value: (layout) => layout.elements, show: count },
      { title: "Created by", value: creators },
    ], { search: true }));
}

showTotals();
if (simulated) {
  showChip();
  showTileMemory();
  if (!profile.fits) showFullest();
}
showTimeline();
showLiveMemory();
showOps();
if (profile.fits) showFullest();
showLayouts();
