// Charts are canvases, which stay quick with tens of thousands of marks. Each answers to a pointer and to keys.
const paints = new Map();
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
darkScheme.addEventListener("change", () => paints.clear());

// paint returns a colour of the style sheet, in a form that a canvas takes.
function paint(name) {
  if (!paints.has(name)) {
    const probe = document.body.appendChild(html("span", { style: `color:var(--${name})` }));
    paints.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return paints.get(name);
}

function showTip(text, event) {
  const tip = document.getElementById("tip");
  tip.textContent = text ?? "";
  tip.hidden = !text;
  if (!text) return;
  tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

// A Pen draws in CSS pixels, with colours by name.
class Pen {
  constructor(context, width, height) {
    Object.assign(this, { context, width, height });
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
  }

  box(x, y, width, height, colour, opacity = 1) {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = paint(colour);
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  // frame has a halo, so that it shows on any colour.
  frame(x, y, width, height, colour = "ink") {
    for (const [lineWidth, name] of [[4, "card"], [2, colour]]) {
      Object.assign(this.context, { lineWidth, strokeStyle: paint(name) });
      this.context.strokeRect(x, y, width, height);
    }
  }

  text(text, x, y, colour = "faint", textAlign = "left") {
    Object.assign(this.context, { textAlign, fillStyle: paint(colour) });
    this.context.fillText(text, x, y);
  }

  // label keeps the end of a text that is too long, since names differ most there.
  label(text, x, y, width, colour = "ink") {
    const room = Math.floor((width - 6) / 6.5);
    if (text.length <= room) this.text(text, x + 3, y, colour);
    else if (room >= 6) this.text(`…${text.slice(1 - room)}`, x + 3, y, colour);
  }
}

// chart makes a canvas from:
//   height(width), draw(pen)
//   at(x, y)        the thing under a point, or null
//   tip(thing), pick(thing)
//   keys            an action for each key
function chart({ label, height, draw, at, tip, pick, keys }) {
  const canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": label });
  canvas.redraw = () => {
    const width = canvas.clientWidth;
    if (!width) return;
    canvas.style.height = `${height(width)}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height(width) * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    draw(new Pen(context, width, height(width)));
  };
  const under = (event) => at(event.offsetX, event.offsetY);
  canvas.addEventListener("pointermove", (event) => {
    const thing = event.pointerType === "mouse" && !event.buttons ? under(event) : null;
    showTip(thing === null ? null : tip(thing), event);
  });
  canvas.addEventListener("pointerleave", () => showTip(null));
  canvas.addEventListener("click", (event) => {
    const thing = under(event);
    if (thing !== null) pick(thing);
  });
  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
  });
  addEventListener("resize", canvas.redraw);
  darkScheme.addEventListener("change", canvas.redraw);
  onSelection(canvas.redraw);
  return canvas;
}

// keysAlong returns keys that move through so many things in a row.
function keysAlong(length, current, pick) {
  const by = (distance) => () => pick(clamp(current() + distance, 0, length - 1));
  const stride = Math.ceil(length / 20);
  return { ArrowLeft: by(-1), ArrowRight: by(1), PageUp: by(-stride), PageDown: by(stride), Home: by(-Infinity), End: by(Infinity) };
}

// stackChart draws stacks of [kind, value] side by side. Where several share a pixel it draws the tallest.
// It takes scale(), the value at the top; current() and pick(i); and annotate(pen, x, y), which draws over the stacks.
function stackChart({ label, totals, parts, scale, current, pick, tip, annotate, height }) {
  const margin = 20;
  let columns = [];
  const draw = (pen) => {
    const n = Math.min(totals.length, Math.floor(pen.width));
    const y = (value) => pen.height - (value * (pen.height - margin)) / (scale() || 1);
    const edge = (column) => Math.round((column * pen.width) / n);
    columns = range(n).map((column) => tallest(totals, Math.floor((column * totals.length) / n), Math.floor(((column + 1) * totals.length) / n)));
    columns.forEach((i, column) => {
      let below = 0;
      for (const [kind, value] of parts(i)) {
        pen.box(edge(column), y(below + value), edge(column + 1) - edge(column), y(below) - y(below + value), kind);
        below += value;
      }
    });
    const x = (i) => (i * pen.width) / totals.length;
    if (current() >= 0) {
      const middle = clamp(Math.round(x(current() + 0.5)), 1, pen.width - 1);
      pen.box(middle - 2, margin, 4, pen.height, "card");
      pen.box(middle - 1, margin, 2, pen.height, "ink");
    }
    annotate(pen, x, y);
  };
  const at = (x) => columns[Math.floor((x * columns.length) / canvas.clientWidth)] ?? null;
  const canvas = chart({ label, height: () => height, draw, at, tip, pick, keys: keysAlong(totals.length, current, pick) });
  return canvas;
}

function tallest(totals, first, end) {
  let best = first;
  for (let i = first + 1; i < end; i++) if (totals[i] > totals[best]) best = i;
  return best;
}
