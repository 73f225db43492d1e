// Making elements. Strings among the children become text nodes, so no name is ever parsed as markup.
function html(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}

function button(label, action, attributes = {}) {
  const node = html("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", action);
  return node;
}

// field labels a control, and calls changed with it.
function field(label, control, changed) {
  control.addEventListener("input", () => changed(control));
  return html("label", {}, control.type === "checkbox" ? [control, label] : [label, control]);
}

const controls = (...children) => html("div", { class: "controls" }, children);
const swatch = (kind) => html("span", { class: `swatch ${kind}`, style: `--paint:var(--${kind})` });
const legend = (entries) => html("div", { class: "legend" }, entries.map(([kind, text]) => html("span", {}, swatch(kind), text)));
const kindLabel = (kind) => html("span", { class: "kind" }, swatch(kind), kind);
const hint = (text) => html("p", { class: "hint" }, text);

// withFlags sets a text's flags as code, which is not broken across lines.
const withFlags = (text) => text.split(/(--[a-z][\w-]*)/).map((part, i) => (i % 2 ? html("code", {}, part) : part));

function section(id, width, title, caption, ...content) {
  const node = html("section", { id, class: width, tabindex: -1 }, html("h2", {}, title), html("p", {}, caption), content);
  document.getElementById("report").append(node);
}

// goTo scrolls to a section, and gives the focus to its selected row or its chart.
function goTo(id) {
  const node = document.getElementById(id);
  node.scrollIntoView();
  (node.querySelector("tr[aria-current=true], canvas") ?? node).focus({ preventScroll: true });
}
