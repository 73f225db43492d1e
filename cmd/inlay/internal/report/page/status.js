// The bar that says what is selected, and leads to each place that shows it.
function showStatus() {
  const status = document.getElementById("status");
  const title = html("b", { class: "clipped" });
  const facts = html("span", {});
  const places = [["timeline", "Timeline"], ["steps", "Steps"], ["ops", "Operator"], ["chip", "Tiles"]].filter(([id]) => document.getElementById(id));
  const links = places.map(([id, name]) => button(name, () => goTo(id), { "data-to": id }));
  status.append(html("div", { role: "status" }, title, facts), controls(links, button("Clear", clearSelection)));
  onSelection(() => {
    const { step, op } = selection;
    status.hidden = !step && !op;
    if (status.hidden) return;
    [title.textContent, facts.textContent] = step ? stepSummary(step, selection.pass) : opSummary(op);
    for (const link of links) link.disabled = link.dataset.to === "ops" ? !op : !step && !op.steps.length;
  });
  addEventListener("keydown", (event) => event.key === "Escape" && clearSelection());
}
