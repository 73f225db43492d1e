// Every tile's memory as a stack, against the size of a tile.
function showTileMemory() {
  const toSize = html("input", { type: "checkbox" });
  // Stacks far below the line would be too flat to read.
  toSize.checked = profile.max_tile_bytes > profile.tile_bytes / 8;
  const scale = () => Math.max(profile.max_tile_bytes, toSize.checked ? profile.tile_bytes : 0);
  const annotate = (pen, x, y) => {
    for (const { chip } of chips.slice(1)) pen.box(Math.round(x(chip * profile.tiles)), 20, 1, pen.height, "faint");
    if (profile.tile_bytes <= scale()) {
      const line = Math.round(y(profile.tile_bytes));
      // It lies below the size, so that it hides nothing of what is over.
      pen.box(0, line, pen.width, 6, "card");
      pen.box(0, line, pen.width, 4, "bad");
    }
    markFullest(pen, clamp(x(fullestTile + 0.5), 5, pen.width - 5), y(profile.max_tile_bytes));
    pen.text(bytes(scale()), 0, 7);
    if (profile.tile_bytes > scale()) pen.text("↑ the tile size is above the chart", pen.width, 7, "bad", "right");
  };
  const canvas = stackChart({
    label: "Memory of each tile", height: 250, totals: tileTotals, parts: tileParts, scale, annotate,
    current: () => selection.tile, pick: selectTile, tip: tileTip,
  });
  const totals = memoryKinds.map((kind) => [kind, sum(tileMemory[kind])]).filter(([, n]) => n > 0);
  section("tiles", "", "Memory by tile", severalChips ? "Chip after chip, from the left." : "Tile 0 is on the left.",
    onlyIf(profile.fits, controls(field("Scale to the size of a tile", toSize, () => canvas.redraw()))),
    canvas,
    legend([["bad", `tile size, ${bytes(profile.tile_bytes)}`], ["fullest", "fullest"], ...totals.map(([kind, n]) => [kind, `${kind} ${bytes(n)}`])]));
}
