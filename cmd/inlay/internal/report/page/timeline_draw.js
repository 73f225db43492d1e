// Drawing the timeline. From the top it has an axis, a pipeline's phases, and the lanes. A lane has a title,
// a strip for a stage's micro-batches, one for operators, one for compute and one for data that moves.
const axisHeight = 20;
const phaseHeight = phases.length ? 20 : 0;
const titleHeight = 18;

// stackLanes gives each lane its strips, and returns the height of all.
function stackLanes(lanes) {
  const strip = lanes.length > 4 ? 9 : lanes.length > 1 ? 12 : 24;
  let y = axisHeight + phaseHeight;
  const take = (height) => ({ y: (y += height) - height, height });
  for (const lane of lanes) {
    const kinds = lane.tracks.flatMap((track) => track.steps.map((step) => step.kind));
    lane.head = take(titleHeight);
    lane.batches = take(lane.isStage ? 15 : 0);
    lane.ops = take(lanes.length > 1 ? 15 : 20);
    lane.compute = take(kinds.includes("compute") ? strip : 0);
    lane.moves = take(kinds.some((kind) => kind !== "compute") ? strip : 0);
    lane.bottom = y;
  }
  return y + 3;
}

const stripOf = (step) => (step.kind === "compute" ? step.track.lane.compute : step.track.lane.moves);

class TimelinePainter {
  constructor(pen, view) {
    Object.assign(this, { pen, view, scale: pen.width / view.length });
  }

  x(time) {
    return (time - this.view.start) * this.scale;
  }

  // extent returns the left edge and width of what is in view of a span, or null.
  extent(start, length) {
    const left = Math.max(this.x(start), -4);
    const right = Math.min(this.x(start + length), this.pen.width + 4);
    return right >= left ? [left, right - left] : null;
  }

  axis() {
    const rough = Math.max((this.view.length * 110) / this.pen.width, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    for (let time = Math.ceil(this.view.start / gap) * gap; time < this.view.start + this.view.length; time += gap) {
      this.pen.box(Math.round(this.x(time)), 0, 1, this.pen.height, "rule");
      const text = hasCycles ? count(time) : gap < 1e5 ? `${time / 1e3} µs` : `${time / 1e6} ms`;
      if (this.x(time) + 7 * text.length < this.pen.width) this.pen.text(text, this.x(time) + 4, 8);
    }
  }

  // band draws a named span, with a gap before the next where there is room.
  band(start, length, { y, height }, text, colour, opacity) {
    const extent = length > 0 && this.extent(start, length);
    if (!extent) return;
    const [left, width] = extent;
    this.pen.box(left, y, width > 3 ? width - 1 : width, height - 1, colour, opacity);
    this.pen.label(text, Math.max(left, 0), y + height / 2, width);
  }

  phases() {
    for (const { name, start, length } of phases) {
      this.band(start, length, { y: axisHeight, height: phaseHeight }, name, name === "steady state" ? "good" : "gaps", 0.3);
    }
  }

  lane(lane) {
    this.pen.text(lane.title, 3, lane.head.y + titleHeight / 2 + 1, "ink");
    for (const track of lane.tracks) {
      for (const pass of track.passes) if (this.extent(pass.start, track.length)) this.pass(track, pass);
    }
  }

  pass(track, pass) {
    const { lane } = track;
    const width = track.length * this.scale;
    if (lane.isStage) {
      const text = width > 120 ? `micro-batch ${pass.micro_batch}` : `${pass.micro_batch}`;
      this.band(pass.start, track.length, lane.batches, text, "state", pass.micro_batch % 2 ? 0.4 : 0.22);
    }
    // The steps of a pass this narrow cannot be told apart, so each strip is shaded by its share of them.
    if (lane.isStage && width < track.steps.length / 2) {
      this.pen.box(this.x(pass.start), lane.compute.y, width, lane.compute.height - 1, "compute", track.computeShare);
      this.pen.box(this.x(pass.start), lane.moves.y, width, lane.moves.height - 1, "exchange", 1 - track.computeShare);
      return;
    }
    for (const { op, offset, length } of track.spans) {
      const chosen = op === selection.op;
      if (chosen || length * this.scale > 0.2) this.band(pass.start + offset, length, lane.ops, op.name, chosen ? "chosen" : "gaps", chosen ? 0.55 : 0.3);
    }
    for (const step of track.steps) {
      const { offset, length, sync } = step.slot;
      this.bar(pass.start + offset, sync, lane.moves.height ? lane.moves : lane.compute, "sync");
      this.bar(pass.start + offset + sync, length - sync, stripOf(step), step.kind);
    }
  }

  bar(start, length, { y, height }, kind) {
    const extent = length > 0 && this.extent(start, length);
    if (extent) this.pen.box(extent[0], y, Math.max(extent[1], 0.3), height - 1, kind);
  }

  cursor(place) {
    const extent = this.extent(startOf(place), place.step.slot.length);
    const { y, height } = stripOf(place.step);
    if (extent) this.pen.frame(extent[0] - 1, y - 1, extent[1] + 2, height + 1);
  }
}
