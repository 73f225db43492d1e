// The table of steps.
function stepSummary(step, pass) {
  const facts = [
    step.kind,
    ...onlyIf(!hasCycles || step.kind !== "transfer", costText(costOf(step)) + (step.runs > 1 ? ` over ${plural(step.runs, "run")}` : "")),
    ...onlyIf(step.bytes > 0, `${bytes(step.bytes)} moved`),
    ...onlyIf(step.link_bytes > 0, `${bytes(step.link_bytes)} over links`),
    ...onlyIf(hasCycles && step.tiles > 0, plural(step.tiles, "tile")),
    ...onlyIf(severalChips, `chip ${step.chip}`),
    ...onlyIf(pass?.micro_batch >= 0, `micro-batch ${pass?.micro_batch}`),
    `${bytes(step.live_bytes)} live`,
  ];
  return [`Step ${step.index + 1}, ${stepTitle(step)}`, facts.join(" · ")];
}

function stepColumns() {
  return [
    numberColumn("#", (step) => step.index + 1),
    { title: "Step", value: stepTitle, show: clipped, main: true },
    { title: "Kind", value: (step) => step.kind, show: kindLabel },
    ...onlyIf(severalChips, numberColumn("Chip", (step) => step.chip)),
    ...onlyIf(stages.length > 1, numberColumn("Stage", (step) => step.stage, (n) => (n === none ? "" : `${n}`))),
    hasCycles ? numberColumn("Cycles", costOf) : numberColumn("Time", costOf, duration),
    numberColumn("Share", (step) => costOf(step) / work, percent),
    ...onlyIf(profile.steps.some((step) => step.runs > 1), numberColumn("Runs", (step) => step.runs)),
    numberColumn("Moved", (step) => step.bytes, orBlank(bytes)),
    ...onlyIf(profile.link_bytes > 0, numberColumn("Over links", (step) => step.link_bytes ?? 0, orBlank(bytes))),
    ...onlyIf(hasCycles, numberColumn("Tiles", (step) => step.tiles, orBlank(count))),
    numberColumn("Live", (step) => step.live_bytes, bytes),
  ];
}

function showSteps() {
  const onTile = html("input", { type: "checkbox" });
  const tileLabel = html("span", {});
  const tools = onlyIf(hasCycles, field(tileLabel, onTile, () => table.refresh()));
  const table = new Table(profile.steps, stepColumns(), { search: true, tools, pick: selectStep });
  table.keeps = (step) => !onTile.checked || computesOn(step, selection.tile);
  onSelection((changes) => {
    tileLabel.textContent = `Only those that compute on ${tileName(selection.tile).toLowerCase()}`;
    const hidesStep = changes.step && !table.keeps(changes.step);
    if (hidesStep) onTile.checked = false;
    if (hidesStep || ("tile" in changes && onTile.checked)) table.refresh();
    table.mark(selection.step, (step) => selection.op !== null && step.operator === selection.op);
  });
  section("steps", "wide", "Steps", "In order of first execution, each with its totals.", table.node);
}
