// What the selected tile holds.
async function unpackHoldings() {
  const packed = Uint8Array.from(atob(tileData.contents), (character) => character.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const allocationColumns = [
  { title: "Tensor", value: (a) => a.name, show: clipped, main: true },
  { title: "Kind", value: (a) => a.kind, show: kindLabel },
  numberColumn("Size", (a) => a.bytes, bytes),
];

function contentsOf(tile, holdings) {
  const held = holdings.map(({ name, kind, runs }) => ({ name, kind, bytes: valueOn(runs, tile) }));
  const unnamed = [
    { name: "code, stacks and vertex state (estimated)", kind: "code", bytes: tileMemory.code[tile] },
    { name: "alignment and fragmentation", kind: "gaps", bytes: tileMemory.gaps[tile] },
  ];
  return [...held, ...unnamed].filter((a) => a.bytes > 0).sort((a, b) => b.bytes - a.bytes);
}

function tileVerdict(tile) {
  const over = tileTotals[tile] - profile.tile_bytes;
  const rank = tile === fullestTile ? ", the fullest," : "";
  return `${tileName(tile)}${rank} needs ${bytes(tileTotals[tile])} of ${bytes(profile.tile_bytes)}${over > 0 ? `, which is ${bytes(over)} too much` : ""}.`;
}

function showTileContents() {
  const unpacked = unpackHoldings();
  const number = html("input", { type: "number", min: 0, max: profile.tiles - 1, required: "" });
  const chip = chipChoice();
  const ask = () => number.validity.valid && selectTile(Number(chip.value) * profile.tiles + number.valueAsNumber);
  const caption = html("span", { "aria-live": "polite" });
  const parts = html("div", {});
  const maker = { title: "Operator", value: (a) => operatorOf(a)?.name ?? "", show: (_, a) => opLink(operatorOf(a)) };
  const table = new Table([], [...allocationColumns, maker]);
  onSelection(async (changes) => {
    if (!("tile" in changes)) return;
    const { tile } = selection;
    if (number.valueAsNumber !== tile % profile.tiles) number.value = tile % profile.tiles;
    chip.value = chipOf(tile);
    table.rows = contentsOf(tile, await unpacked);
    table.refresh();
    caption.textContent = tileVerdict(tile);
    parts.replaceChildren(legend(tileParts(tile).filter(([, n]) => n > 0).map(([kind, n]) => [kind, `${kind} ${bytes(n)}`])));
  });
  section("contents", "wide short", "On one tile", caption,
    controls(onlyIf(severalChips, field("Chip", chip, ask)), field("Tile", number, ask), button("Fullest", () => selectTile(fullestTile))),
    table.node, parts);
}
