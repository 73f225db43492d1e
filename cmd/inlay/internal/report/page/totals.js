// The verdict, the headline figures and the advice.
function verdict() {
  if (!simulated) return ["Measured on the host", "neutral"];
  if (deviceIdle && profile.fits) return [`Runs on the host, not on ${profile.target}`, "neutral"];
  const where = severalChips ? `${chips.length} chips of ${profile.target}` : profile.target;
  return profile.fits ? [`Fits on ${where}`, ""] : [`Does not fit on ${where}`, "misfit"];
}

function rateFigures() {
  const arrangement = [
    plural(profile.items, "item"),
    ...onlyIf(profile.micro_batches > 1, `${count(profile.micro_batches)} micro-batches`),
    ...onlyIf(profile.replicas > 1, `${count(profile.replicas)} replicas`),
  ];
  return onlyIf(profile.items_per_s > 0, [`${decimal(profile.items_per_s)} items/s`, arrangement.join(", ")]);
}

function estimatedFigures(flops) {
  return [
    [`${decimal(profile.ms)} ms`, `${count(profile.cycles)} cycles, estimated`],
    ...rateFigures(),
    ...onlyIf(flops > 0, [`${decimal((flops * profile.replicas) / profile.ms / 1e9)} TFLOP/s`, "at that estimate"]),
    ...onlyIf(fallbacks.length > 0, [`+ ${duration(profile.time_ns)}`, `measured in ${plural(fallbacks.length, "fallback operator")}`]),
    [bytes(profile.max_tile_bytes), `fullest tile, of ${bytes(profile.tile_bytes)}`],
    [bytes(profile.code_bytes), "of that is code"],
    [count(profile.tiles_used), `tiles used, of ${count(tileTotals.length)}`],
    [bytes(profile.exchange_bytes), "exchanged"],
    ...onlyIf(profile.chips.length > 1, [bytes(profile.link_bytes), "over links"]),
  ];
}

function measuredFigures(flops) {
  return [
    [`${decimal(profile.time_ns / 1e6)} ms`, "measured on the host"],
    ...rateFigures(),
    ...onlyIf(flops > 0 && profile.time_ns > 0, [`${decimal(flops / profile.time_ns)} GFLOP/s`, "overall"]),
    deviceIdle ? [plural(fallbacks.length, "fallback operator"), "and no other work"] : [bytes(profile.total_bytes), "memory at the peak"],
  ];
}

function showTotals() {
  const [textContent, className] = verdict();
  Object.assign(document.getElementById("verdict"), { textContent, className });
  const flops = sum(profile.ops, (op) => op.flops ?? 0);
  const figures = hasCycles ? estimatedFigures(flops) : measuredFigures(flops);
  const cells = figures.map(([figure, label]) => html("div", {}, html("b", {}, figure), html("span", {}, label)));
  document.getElementById("report").append(html("section", { id: "totals", class: "wide" }, cells));
}

function showAdvice() {
  const over = tileTotals.filter((total) => total > profile.tile_bytes).length;
  const caption = profile.fits ? "" : `Over their size: ${count(over)} of ${plural(tileTotals.length, "tile")}.`;
  section("advice", "wide", "What to try", caption, html("ul", {}, (profile.advice ?? []).map((line) => html("li", {}, withFlags(line)))));
}
