// The timeline: its zoom, its pointer and its keys.
class Timeline {
  constructor() {
    this.lanes = makeLanes();
    this.view = { start: 0, length: schedule.length };
    this.caption = html("span", { id: "in-view" });
    onSelection((changes) => this.follow(changes));
    const height = stackLanes(this.lanes);
    this.canvas = chart({
      label: "Timeline of steps",
      height: () => height,
      draw: (pen) => this.draw(pen),
      at: (x, y) => this.at(x, y),
      tip: ({ step, pass, isOp }) => (isOp ? opSummary(step.operator) : stepSummary(step, pass)).join("\n"),
      pick: (place) => this.dragged || this.pick(place),
      keys: this.keys(),
    });
    this.listenToPointer();
  }

  get place() {
    return selection.step && { step: selection.step, pass: selection.pass };
  }

  draw(pen) {
    const painter = new TimelinePainter(pen, this.view);
    painter.axis();
    painter.phases();
    for (const lane of this.lanes) painter.lane(lane);
    if (this.place) painter.cursor(this.place);
    this.caption.textContent = `${costText(Math.round(this.view.length))} in view, from ${hasCycles ? count(this.view.start) : duration(this.view.start)}`;
  }

  timeAt(x) {
    return this.view.start + (x * this.view.length) / this.canvas.clientWidth;
  }

  // at takes the nearest step of the strip, so that one thinner than a pixel can be pointed at.
  at(x, y) {
    const lane = this.lanes.find((lane) => lane.head.y <= y && y < lane.bottom);
    if (!lane) return null;
    const isOp = lane.ops.y <= y && y < lane.compute.y;
    const strip = y < lane.compute.y ? null : y < lane.moves.y ? lane.compute : lane.moves;
    const isWanted = (step) => step.slot.length > 0 && (strip ? stripOf(step) === strip : step.operator !== null);
    const place = placeNear(lane, this.timeAt(x), isWanted);
    return place && { ...place, isOp };
  }

  pick({ step, pass, isOp }) {
    selection.pass = pass;
    isOp ? selectOp(step.operator) : selectStep(step);
  }

  // follow brings what is selected into view, in the pass nearest to the view if the marked one lacks it.
  follow(changes) {
    const span = "op" in changes && this.selectedSpan();
    if (!span) return;
    const { start, length } = this.view;
    if (span.start > start + length || span.start + span.length < start) this.setView(span.start + (span.length - length) / 2, length);
  }

  selectedSpan() {
    const steps = selection.step ? [selection.step] : (selection.op?.steps ?? []);
    if (!steps.length) return null;
    const { track } = steps[0];
    if (!track.passes.includes(selection.pass)) selection.pass = nearest(track.passes, (pass) => distanceTo(this.view.start, pass.start, track.length));
    const first = steps[0].slot;
    const last = steps.findLast((step) => step.track === track).slot;
    return { start: selection.pass.start + first.offset, length: last.offset + last.length - first.offset };
  }

  setView(start, length) {
    const leastLength = Math.min(20, schedule.length);
    this.view.length = clamp(length, leastLength, schedule.length);
    this.view.start = clamp(start, 0, schedule.length - this.view.length);
    this.canvas.redraw();
  }

  // zoom keeps one time where it is: by default the selection if that is in view, or else the middle.
  zoom(factor, fixed = this.anchor()) {
    this.setView(fixed - (fixed - this.view.start) / factor, this.view.length / factor);
  }

  anchor() {
    const span = this.selectedSpan();
    const middle = span && span.start + span.length / 2;
    return span && distanceTo(middle, this.view.start, this.view.length) === 0 ? middle : this.view.start + this.view.length / 2;
  }

  zoomToSelection() {
    const span = this.selectedSpan();
    if (span) this.setView(span.start - span.length, 3 * span.length);
  }

  pan(share) {
    this.setView(this.view.start + share * this.view.length, this.view.length);
  }

  keys() {
    const first = () => placeNear(this.lanes[0], this.view.start);
    const along = (direction) => (event) => {
      if (event.shiftKey) this.pan(direction / 4);
      else this.pick(this.place ? placeBeside(this.place, direction) : first());
    };
    const across = (direction) => () => {
      const lane = this.place && this.lanes[this.lanes.indexOf(selection.step.track.lane) + direction];
      this.pick(lane ? placeNear(lane, startOf(this.place)) : (this.place ?? first()));
    };
    const toEnd = (time) => () => this.pick(placeNear(selection.step?.track.lane ?? this.lanes[0], time, (step) => step.slot.length > 0) ?? first());
    return {
      ArrowLeft: along(-1), ArrowRight: along(1), ArrowUp: across(-1), ArrowDown: across(1), Home: toEnd(0), End: toEnd(schedule.length),
      "+": () => this.zoom(2), "=": () => this.zoom(2), "-": () => this.zoom(0.5), 0: () => this.setView(0, Infinity), Enter: () => this.zoomToSelection(),
    };
  }

  listenToPointer() {
    const { canvas } = this;
    let grip = null;
    canvas.addEventListener("pointerdown", (event) => {
      grip = { x: event.clientX, start: this.view.start };
      this.dragged = false;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("lostpointercapture", () => (grip = null));
    canvas.addEventListener("pointermove", (event) => {
      if (!grip) return;
      const moved = event.clientX - grip.x;
      this.dragged ||= Math.abs(moved) > 4;
      if (this.dragged) this.setView(grip.start - (moved * this.view.length) / canvas.clientWidth, this.view.length);
    });
    canvas.addEventListener("dblclick", () => this.zoomToSelection());
    // A pinch on a touchpad comes as a wheel with Ctrl. The plain wheel is left to scroll the page.
    canvas.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** clamp(-event.deltaY / 50, -1, 1), this.timeAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / canvas.clientWidth);
      else return;
      event.preventDefault();
    }, { passive: false });
  }
}

function costsByKind() {
  const of = (kind) => sum(profile.steps, (step) => (kind === "sync" ? step.sync_cycles : step.kind === kind ? costOf(step) - step.sync_cycles : 0));
  return ["compute", "exchange", "link", "sync", "transfer"].map((kind) => [kind, of(kind)]).filter(([, n]) => n > 0);
}

function showTimeline() {
  const timeline = new Timeline();
  const toSelection = button("Zoom to selection", () => timeline.zoomToSelection());
  onSelection(() => (toSelection.disabled = !selection.step && !selection.op?.steps.length));
  const caption = [
    hasCycles ? "In cycles. A step lasts as long as its slowest tile." : "As measured.",
    "A step in a loop is shown once, at its total length.",
    ...onlyIf(stages.length > 0, "Each micro-batch is drawn at the average."),
    ...onlyIf(fallbacks.length > 0, "Fallback operators are left out."),
  ];
  section("timeline", "wide", "Timeline", caption.join(" "),
    controls(
      button("+", () => timeline.zoom(2), { "aria-label": "Zoom in" }),
      button("−", () => timeline.zoom(0.5), { "aria-label": "Zoom out" }),
      toSelection, button("Whole run", () => timeline.setView(0, Infinity)), timeline.caption),
    timeline.canvas,
    legend(costsByKind().map(([kind, n]) => [kind, `${kind} ${costText(n)} (${percent(n / work)})`])),
    hint("Click to select, drag to pan, Ctrl and wheel to zoom. Keys: ← → step, ↑ ↓ lane, + − zoom, Enter zoom to selection, 0 whole run, Shift ← → pan."));
}
