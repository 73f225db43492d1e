// A plan as a table. The notes of tile/conv and of package blocking are taken apart, and any other note is shown as it is.
const planTerms = {
  method: {
    matrix: "The matrix unit takes 16 output channels at a time.",
    expanded: "The kernel's taps are copied into the input channels, and then the matrix unit is used.",
    vector: "Vector instructions, which suit any type and depthwise convolutions.",
    swapped: "The two operands exchange roles.",
  },
  split: {
    batch: "Blocks that the batch, or a product's rows, is cut into.",
    field: "Blocks along each spatial dimension of the output.",
    kernel: "Blocks of the kernel. Their partial sums must be added up.",
    groups: "Blocks of the groups.",
    in: "Blocks of the input channels. Their partial sums must be added up.",
    out: "Blocks of the output channels.",
    "serial batch": "Steps of a loop over the batch, which saves memory.",
    "serial in": "Steps of a loop over the input channels, which saves memory.",
    "serial out": "Steps of a loop over the output channels, which saves memory.",
    tiles: "Each combination of blocks has one.",
  },
  blocks: {
    partials: "The type in which products are summed.",
    "queries at a time": "A tile holds the scores of only so many.",
    "columns at a time": "A tile expands only so many from their codes.",
    batch: "Blocks of the batch.",
    heads: "Blocks of the heads of keys, each with its heads of queries.",
    keys: "Blocks of the keys. Their results must be merged.",
    queries: "Blocks of the queries.",
    rows: "Blocks of the rows.",
    in: "Blocks of the depth. Their partial sums must be added up.",
    out: "Blocks of the columns.",
    steps: "A tile takes so many blocks in turn, which saves memory.",
    tiles: "They share the blocks.",
  },
  cycles: {
    total: "The planner's estimate, for operands in the plan's own layout.",
    "outside the loop": "Done once: clearing the sums, and adding up those of different tiles.",
    steps: "How often the loop runs. The items below are for one step.",
    slice: "Taking a step's part of the operands.",
    sync: "The fixed cost of the exchanges.",
    "input exchange": "Bringing each tile its block of the input.",
    "weights exchange": "Bringing each tile its block of the weights.",
    expand: "Copying taps into channels.",
    compute: "The arithmetic, on the slowest tile.",
    "first reduce exchange": "Bringing partial sums together.",
    "later reduce exchange": "The same, in a second stage.",
    reduce: "Adding up the partial sums.",
    "add in place": "Adding a step's result to those before it.",
    update: "Putting a step's result in its place.",
  },
  bytes: {
    total: "The most in use at once, which --memory-proportion bounds.",
    slices: "The operands of one step of the loop.",
    sums: "A step's result, or a running total.",
    input: "The tile's copy of its block of the input.",
    weights: "The tile's copy of its block of the weights.",
    scratch: "Working space of the vertex.",
    partials: "Partial sums, before they are added up.",
    reduction: "Partial sums received from other tiles.",
  },
};

const planRow = (group, term, value) => ({ term, value, meaning: Object.hasOwn(planTerms[group], term) ? planTerms[group][term] : "" });

// planItems reads a list such as "field 14x3, out 4".
function planItems(group, list, show) {
  return list.split(", ").filter(Boolean).map((item) => {
    const [, term, amount] = item.match(/^(.+) (\d[\dx]*)$/) ?? [];
    return term ? planRow(group, term, show(amount)) : planRow("method", item, "");
  });
}

function parsePartition(note) {
  const [, operation, choices, tiles] = note.match(/^(.+ -> .+?): (.*); (\d+) tiles?$/) ?? [];
  if (!operation) return null;
  const rows = [...planItems("split", choices, (amount) => amount.replaceAll("x", " × ")), planRow("split", "tiles", count(tiles))];
  return { text: operation, groups: [{ title: "Method and split", rows }] };
}

// parseBlocks reads the plan of attention, or of a product with packed weights.
function parseBlocks(note) {
  const [, operation, partials, atOnce, unit, cuts, steps, tiles] =
    note.match(/^(.+): (\w+) partials, (?:scores of )?(\d+) (queries|columns)(?: expanded)? at a time(.*?)(?:, in (\d+) steps)?; (\d+) tiles$/) ?? [];
  if (!operation) return null;
  const rows = [
    planRow("blocks", "partials", partials),
    planRow("blocks", `${unit} at a time`, count(atOnce)),
    ...planItems("blocks", cuts, count),
    ...onlyIf(steps, planRow("blocks", "steps", count(steps))),
    planRow("blocks", "tiles", count(tiles)),
  ];
  return { text: operation, groups: [{ title: "Method and split", rows }] };
}

function parseEstimate(note) {
  const [, cycles, cycleItems, total, byteItems] = note.match(/^about (\d+) cycles \((.*)\) and (\d+) temporary bytes a tile \((.*)\)$/) ?? [];
  if (!cycles) return null;
  const [, outside, steps, stepItems = cycleItems] = cycleItems.match(/^(\d+) outside the loop, and (\d+) steps of (.*)$/) ?? [];
  const loop = onlyIf(steps, planRow("cycles", "outside the loop", count(outside)), planRow("cycles", "steps", count(steps)));
  return [
    { title: "Cycles", rows: [planRow("cycles", "total", count(cycles)), ...loop, ...planItems("cycles", stepItems, count)] },
    { title: "Temporaries on a tile", rows: [planRow("bytes", "total", bytes(total)), ...planItems("bytes", byteItems, bytes)] },
  ];
}

// parsePlan returns parts, each a line of text with groups of rows. An estimate belongs to the part before it.
function parsePlan(notes) {
  const parts = [];
  for (const note of notes) {
    const estimate = parts.length > 0 && parseEstimate(note);
    if (estimate) parts.at(-1).groups.push(...estimate);
    else parts.push(parsePartition(note) ?? parseBlocks(note) ?? { text: note, groups: [] });
  }
  return parts;
}

function planTable({ title, rows }) {
  const line = ({ term, value, meaning }) => html("tr", {}, html("th", { scope: "row" }, term), html("td", {}, value), html("td", {}, withFlags(meaning)));
  return html("table", {}, html("caption", {}, title), html("tbody", {}, rows.map(line)));
}

function planView(notes) {
  return parsePlan(notes).map(({ text, groups }) => html("div", { class: "plan" }, html("p", {}, text), html("div", {}, groups.map(planTable))));
}
