// Who laid out each input and weight.
function creatorsOf(layout) {
  const claims = layout.creators.map((creator) => {
    const path = creator.path.length ? ` through ${creator.path.join(", ")}` : "";
    const part = creator.elements < layout.elements ? `: ${count(creator.elements)} elements` : "";
    return `${creator.name} (${creator.type}, input ${creator.input})${path}${part}`;
  });
  const unclaimed = sum(layout.creators, (creator) => creator.elements) < layout.elements;
  return [...claims, ...onlyIf(unclaimed, simulated ? "linear mapping" : "row-major order")].join("; ");
}

function showLayouts() {
  const table = new Table(profile.layouts, [
    { title: "Value", value: (layout) => layout.value, show: clipped, main: true },
    numberColumn("Elements", (layout) => layout.elements),
    { title: "Created by", value: creatorsOf },
  ], { search: true });
  section("layouts", "wide short", "Layouts", "Who laid out each input and weight.", table.node);
}
