// The profile, and what several parts of the page derive from it.
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const profile = embedded("profile");
const schedule = embedded("schedule");
const tileData = embedded("tile-data");

const none = -1;
const simulated = profile.tile_bytes > 0;
const fallbacks = profile.ops.filter((op) => op.on_host);
const deviceIdle = simulated && profile.cycles === 0 && fallbacks.length > 0;
const hasCycles = simulated && !deviceIdle;
const stages = profile.stages ?? [];
const chips = profile.chips.filter((chip) => chip.replica === 0);
const severalChips = chips.length > 1;

// Costs are in cycles, or else in measured nanoseconds.
const costOf = (stepOrOp) => (hasCycles ? stepOrOp.cycles : (stepOrOp.time_ns ?? 0));
const costText = (n) => (hasCycles ? plural(n, "cycle") : duration(n));
// In a pipeline there is more work than the run is long.
const work = sum(hasCycles ? profile.ops : [...profile.steps, ...fallbacks], costOf) || 1;

profile.ops.forEach((op, index) => Object.assign(op, { index, steps: [] }));
profile.steps.forEach((step, index) => {
  Object.assign(step, { index, operator: profile.ops[step.op] ?? null, slot: schedule.slots[index] });
  step.operator?.steps.push(step);
});
const stepTitle = (step) => (step.operator ? `${step.operator.name}: ${step.name}` : step.name);

const memoryKinds = ["code", "weights", "state", "activations", "temporaries", "gaps"];
const tileMemory = tileData.memory;
const tileTotals = (tileMemory.weights ?? []).map((_, tile) => sum(memoryKinds, (kind) => tileMemory[kind][tile]));
const fullestTile = tileTotals.indexOf(profile.max_tile_bytes);
const chipOf = (tile) => Math.floor(tile / profile.tiles);
const tileName = (tile) => `Tile ${tile % profile.tiles}${severalChips ? ` of chip ${chipOf(tile)}` : ""}`;
const tileParts = (tile) => memoryKinds.map((kind) => [kind, tileMemory[kind][tile]]);

function tileTip(tile) {
  const parts = tileParts(tile).filter(([, n]) => n > 0);
  return [`${tileName(tile)}: ${bytes(tileTotals[tile])}`, ...parts.map(([kind, n]) => `${kind} ${bytes(n)}`)].join("\n");
}

function fullestTileOf(chip) {
  const first = chip * profile.tiles;
  return tileTotals.indexOf(chips[chip].max_tile_bytes, first);
}

// Runs have three numbers each: the tiles skipped, the tiles in the run, and their value.
function* eachRun(runs) {
  for (let i = 0, end = 0; i < runs.length; i += 3) {
    const first = end + runs[i];
    end = first + runs[i + 1];
    yield { first, end, value: runs[i + 2] };
  }
}

function valueOn(runs, tile) {
  for (const { first, end, value } of eachRun(runs)) {
    if (tile < end) return tile >= first ? value : 0;
  }
  return 0;
}

const computesOn = (step, tile) => valueOn(tileData.computing[step.index], tile) > 0;

// computingTiles has a 1 for each tile that runs a vertex in one of the steps.
function computingTiles(steps) {
  const marks = new Uint8Array(tileTotals.length);
  for (const step of steps) {
    for (const { first, end } of eachRun(tileData.computing[step.index])) marks.fill(1, first, end);
  }
  return marks;
}

// An allocation's name starts with that of the operator that made it, or of the weight or input that an operator laid out.
const opsByName = new Map(profile.ops.flatMap((op) => [op.name, ...(op.merged ?? [])].map((name) => [name, op])));
const creatorsByValue = new Map(profile.layouts.map((layout) => [layout.value, opsByName.get(layout.creators[0]?.name)]));

function operatorOf(allocation) {
  for (let end = allocation.name.length; end > 0; end = allocation.name.lastIndexOf("/", end - 1)) {
    const prefix = allocation.name.slice(0, end);
    const op = creatorsByValue.get(prefix) ?? opsByName.get(prefix);
    if (op) return op;
  }
  return null;
}
