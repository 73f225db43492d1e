// Memory in use from step to step, and what makes up its peak.
function showLiveMemory() {
  const totals = profile.steps.map((step) => step.live_bytes);
  const parts = (i) => [["weights", profile.steps[i].resident_bytes], ["activations", totals[i] - profile.steps[i].resident_bytes]];
  const most = largest(totals);
  const names = { weights: "weights and state", activations: "activations and temporaries" };
  const canvas = stackChart({
    label: "Live memory at each step", height: 220, totals, parts,
    scale: () => most,
    current: () => selection.step?.index ?? none,
    pick: (i) => selectStep(profile.steps[i]),
    tip: (i) => [stepTitle(profile.steps[i]), ...parts(i).map(([kind, n]) => `${names[kind]} ${bytes(n)}`)].join("\n"),
    annotate: (pen, x, y) => {
      pen.box(0, y(most) - 1, pen.width, 1, "rule");
      pen.text(bytes(most), 0, 7);
    },
  });
  const key = html("div", {});
  onSelection(() => {
    const amount = (n) => (selection.step ? ` ${bytes(n)}` : "");
    key.replaceChildren(legend(parts(selection.step?.index ?? 0).map(([kind, n]) => [kind, names[kind] + amount(n)])));
  });
  const segments = profile.steps.some((step) => step.resident_bytes !== profile.steps[0].resident_bytes);
  const caption = `${simulated ? "On all tiles together, step" : "Step"} by step.${segments ? " Weights count from the first segment that uses them." : ""}`;
  section("live", "", "Live memory", caption, canvas, key);
  section("peak", "short", "At the peak", `What makes up ${bytes(profile.total_bytes)}.`, new Table(profile.peak, allocationColumns).node);
}
