// The table of operators.
const computeCycles = (op) => sum(op.steps, (step) => (step.kind === "compute" ? step.cycles : 0));
const exchangeCycles = (op) => op.cycles - computeCycles(op);

function opSummary(op) {
  const facts = op.on_host
    ? [`a fallback operator, measured at ${duration(op.time_ns ?? 0)} on the host`]
    : [`${costText(costOf(op))} (${percent(costOf(op) / work)})`, plural(op.steps.length, "step"), ...onlyIf(severalChips, `chip ${op.chip}`)];
  return [`${op.name} (${op.type})`, facts.join(" · ")];
}

function opCostColumns() {
  const share = numberColumn("Share", (op) => costOf(op) / work, orBlank(percent));
  if (!hasCycles) {
    const rate = numberColumn("GFLOP/s", (op) => (op.time_ns ? (op.flops ?? 0) / op.time_ns : 0), orBlank(decimal));
    return [numberColumn("Time", costOf, duration), share, ...onlyIf(!deviceIdle, rate)];
  }
  return [
    numberColumn("Cycles", costOf, orBlank(count)),
    share,
    numberColumn("Compute", computeCycles, orBlank(count)),
    numberColumn("Exchange", exchangeCycles, orBlank(count)),
    numberColumn("Moved", (op) => op.exchange_bytes, orBlank(bytes)),
    numberColumn("Balance", (op) => op.balance ?? 0, orBlank(percent)),
    ...onlyIf(fallbacks.length > 0, numberColumn("On the host", (op) => op.time_ns ?? 0, orBlank(duration))),
  ];
}

function showOps() {
  const aside = (op) => (op.on_host ? "a fallback operator: runs on the host" : op.merged ? `with ${op.merged.join(", ")}` : "");
  const table = new Table(profile.ops, [
    numberColumn("#", (op) => op.index + 1),
    { title: "Name", value: (op) => `${op.name} ${aside(op)}`, show: (_, op) => [clipped(op.name), html("small", {}, clipped(aside(op)))], main: true },
    { title: "Type", value: (op) => op.type },
    ...onlyIf(severalChips, numberColumn("Chip", (op) => op.chip, (n, op) => (op.on_host ? "" : `${n}`))),
    ...opCostColumns(),
  ], { search: true, pick: selectOp, fold: { label: "Plan", has: (op) => op.plan !== undefined, content: (op) => planView(op.plan) } });
  onSelection(() => table.mark(selection.op));
  const caption = hasCycles
    ? "Compute and Exchange are cycles, the latter with syncs and links. Balance is the share of a chip's tile time that is busy while the operator computes."
    : "Times are from one run.";
  section("ops", "wide", "Operators", caption, table.node, hint("Keys: ↑ ↓ select, → ← unfold and fold a plan."));
}
