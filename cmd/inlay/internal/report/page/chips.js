// The tables of chips and of pipeline stages.
const meter = (share, kind) => html("span", { class: "meter", style: `--paint:var(--${kind});--share:${percent(Math.min(share, 1))}` });

function showChips() {
  const fullest = (n, chip) => [bytes(n), meter(n / profile.tile_bytes, chip.fits ? "weights" : "bad")];
  const table = new Table(chips, [
    { ...numberColumn("Chip", (chip) => chip.chip, (n) => `Chip ${n}`), main: true },
    numberColumn("Cycles", (chip) => chip.cycles),
    numberColumn("Busy", (chip) => chip.cycles / (profile.cycles || 1), percent),
    numberColumn("Fullest tile", (chip) => chip.max_tile_bytes, fullest),
    { title: "Fits", value: (chip) => (chip.fits ? "yes" : "no") },
  ], { pick: (chip) => selectTile(fullestTileOf(chip.chip)) });
  onSelection(() => table.mark(chips[selection.chip]));
  const replicas = profile.replicas > 1 ? ` Each of the ${profile.replicas} replicas has the same.` : "";
  section("chips", stages.length > 1 ? "short" : "wide short", "Chips", `Choose one to see its fullest tile.${replicas}`, table.node);
}

function showStages() {
  const slowest = largest(stages, (stage) => stage.cycles) || 1;
  const rows = stages.map((stage, index) => ({ ...stage, index, steps: profile.steps.filter((step) => step.stage === index) }));
  const table = new Table(rows, [
    { ...numberColumn("Stage", (stage) => stage.index, (n) => `Stage ${n}`), main: true },
    numberColumn("Chip", (stage) => stage.chip),
    numberColumn("Steps", (stage) => stage.steps.length),
    numberColumn("Cycles a micro-batch", (stage) => stage.cycles, (n) => [count(n), meter(n / slowest, "compute")]),
  ], { pick: (stage) => stage.steps.length && selectStep(stage.steps[0]) });
  onSelection(() => table.mark(rows[selection.step?.stage] ?? null));
  const caption = `The slowest chip sets the pace. The handover adds ${costText(profile.handover_cycles ?? 0)} each time.`;
  section("stages", severalChips ? "short" : "wide short", "Pipeline stages", caption, table.node);
}
