// One chip as a grid of tiles, shaded by memory.
function tileMap(kindShown) {
  const columns = Math.max(Math.ceil(Math.sqrt(profile.tiles * 2.2)), 16);
  const rows = Math.ceil(profile.tiles / columns);
  const border = 4;
  const side = (width) => (width - 2 * border) / columns;
  const firstTile = () => selection.chip * profile.tiles;

  const draw = (pen) => {
    const size = side(pen.width);
    const gap = size > 5 ? 1 : 0;
    const cell = (tile) => [border + ((tile - firstTile()) % columns) * size, border + Math.floor((tile - firstTile()) / columns) * size, size - gap, size - gap];
    const values = tileMemory[kindShown()] ?? tileTotals;
    const most = largest(values) || 1;
    const computing = selectedTiles();
    for (let tile = firstTile(); tile < firstTile() + profile.tiles; tile++) {
      const shade = 0.08 + (0.92 * values[tile]) / most;
      if (computing && !computing[tile]) pen.box(...cell(tile), "gaps", 0.25);
      else if (tileTotals[tile] > profile.tile_bytes && values === tileTotals) pen.box(...cell(tile), "bad", shade);
      else pen.box(...cell(tile), values === tileTotals ? "weights" : kindShown(), shade);
    }
    if (chipOf(selection.tile) === selection.chip) pen.frame(...cell(selection.tile));
    const [x, y, width] = cell(fullestTileOf(selection.chip));
    markFullest(pen, x + width / 2, y + width / 2);
  };

  const at = (x, y) => {
    const [column, row] = [x, y].map((n) => Math.floor((n - border) / side(canvas.clientWidth)));
    const tile = row * columns + column;
    return column >= 0 && column < columns && tile >= 0 && tile < profile.tiles ? firstTile() + tile : null;
  };
  const current = () => selection.tile % profile.tiles;
  const pick = (tile) => selectTile(firstTile() + tile);
  const byRow = (direction) => () => pick(clamp(current() + direction * columns, 0, profile.tiles - 1));
  const keys = { ...keysAlong(profile.tiles, current, pick), ArrowUp: byRow(-1), ArrowDown: byRow(1), f: () => selectTile(fullestTileOf(selection.chip)) };
  const height = (width) => Math.ceil(rows * side(width)) + 2 * border;
  const canvas = chart({ label: "Map of the chip's tiles", height, draw, at, tip: tileTip, pick: selectTile, keys });
  return canvas;
}

function markFullest(pen, x, y) {
  const { context } = pen;
  context.beginPath();
  context.arc(x, y, 4, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: paint("fullest"), strokeStyle: paint("ink"), lineWidth: 1.5 });
  context.fill();
  context.stroke();
}

const chipChoice = () => html("select", {}, chips.map(({ chip }) => html("option", {}, `${chip}`)));

function showTileMap() {
  const kind = html("select", {}, ["everything", ...memoryKinds].map((name) => html("option", {}, name)));
  const chip = chipChoice();
  const canvas = tileMap(() => kind.value);
  const key = html("div", {});
  const explain = () => {
    const computing = selectedTiles();
    chip.value = selection.chip;
    key.replaceChildren(legend([
      [tileMemory[kind.value] ? kind.value : "weights", `up to ${bytes(largest(tileMemory[kind.value] ?? tileTotals))}`],
      ["fullest", `fullest: tile ${fullestTileOf(selection.chip) % profile.tiles}`],
      ...onlyIf(!chips[selection.chip].fits && !tileMemory[kind.value], ["bad", "over its size"]),
      ...onlyIf(computing, ["gaps", `unused by the selection, which computes on ${plural(sum(computing ?? []), "tile")}`]),
    ]));
  };
  onSelection(explain);
  const shade = () => {
    canvas.redraw();
    explain();
  };
  section("chip", "", "The chip", "Memory on each tile, at that tile's peak.",
    controls(onlyIf(severalChips, field("Chip", chip, () => selectTile(fullestTileOf(Number(chip.value))))), field("Shade by", kind, shade)),
    canvas, key, hint("Click a tile for its contents. Keys: arrows move, F goes to the fullest."));
}
