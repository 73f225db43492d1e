// What is selected, which every part of the page shows. A step brings its operator, and either brings its chip.
// In a pipeline a step runs in many passes, and the timeline chooses one.
const selection = { step: null, pass: null, op: null, tile: fullestTile, chip: Math.max(chipOf(fullestTile), 0) };
const selectionListeners = [];
const onSelection = (listener) => selectionListeners.push(listener);

function select(changes) {
  Object.assign(selection, changes);
  for (const listener of selectionListeners) listener(changes);
}

const selectStep = (step) => select({ step, op: step.operator, chip: step.chip });
const selectOp = (op) => select({ step: null, op, chip: op.chip });
const selectTile = (tile) => select({ tile, chip: chipOf(tile) });
const clearSelection = () => select({ step: null, op: null });

// selectedTiles marks where the selected step computes, or its operator if the step only moves data. It is null if neither does.
function selectedTiles() {
  const steps = selection.step?.kind === "compute" ? [selection.step] : (selection.op?.steps ?? []);
  return hasCycles && steps.some((step) => step.kind === "compute") ? computingTiles(steps) : null;
}

function opLink(op) {
  const follow = () => {
    selectOp(op);
    goTo("ops");
  };
  return op ? button(op.name, follow, { class: "link" }) : "";
}
