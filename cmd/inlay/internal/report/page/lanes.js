// The timeline's lanes: one for each stage of a pipeline and one for its handover, and one for each chip that works outside it.
// A lane has tracks. A track is the steps of one sequence that belong to the lane, with the passes through that sequence.
function makeLanes() {
  const passes = Map.groupBy(schedule.passes, (pass) => pass.sequence);
  const lanes = new Map();
  schedule.sequences.forEach((sequence, position) => {
    const steps = (sequence.steps ?? []).map((index) => profile.steps[index]);
    for (const [title, own] of Map.groupBy(steps, (step) => laneTitle(sequence, step))) {
      if (!lanes.has(title)) lanes.set(title, { title, isStage: sequence.stage !== none, tracks: [] });
      const track = { lane: lanes.get(title), steps: own, spans: operatorSpans(own), length: sequence.length, passes: passes.get(position) };
      track.computeShare = sum(own, (step) => (step.kind === "compute" ? step.slot.length : 0)) / (sequence.length || 1);
      track.lane.tracks.push(track);
      for (const step of own) step.track = track;
    }
  });
  const order = new Intl.Collator("en", { numeric: true });
  return [...lanes.values()].sort((a, b) => b.isStage - a.isStage || order.compare(a.title, b.title));
}

function laneTitle(sequence, step) {
  if (sequence.handover) return "Handover";
  if (sequence.stage !== none) return `Stage ${sequence.stage}, chip ${stages[sequence.stage].chip}`;
  return simulated ? `Chip ${step.chip}` : "Host";
}

// operatorSpans joins the steps of one operator that follow each other.
function operatorSpans(steps) {
  const spans = [];
  for (const { operator, slot } of steps.filter((step) => step.operator)) {
    const last = spans.at(-1);
    if (last?.op === operator && last.offset + last.length === slot.offset) last.length += slot.length;
    else spans.push({ op: operator, offset: slot.offset, length: slot.length });
  }
  return spans;
}

// A place is a step in one pass.
const startOf = ({ step, pass }) => pass.start + step.slot.offset;
const distanceTo = (time, start, length) => Math.max(start - time, time - start - length, 0);

function nearest(items, distance) {
  let best = null;
  let least = Infinity;
  for (const item of items) {
    const d = distance(item);
    if (d < least) [best, least] = [item, d];
  }
  return best;
}

// placeNear returns the place in a lane that is nearest to a time, among the steps that are wanted.
function placeNear(lane, time, isWanted = () => true) {
  const distance = (place) => distanceTo(time, startOf(place), place.step.slot.length);
  const places = lane.tracks.flatMap((track) => {
    const pass = nearest(track.passes, (pass) => distanceTo(time, pass.start, track.length));
    return track.steps.filter(isWanted).map((step) => ({ step, pass }));
  });
  return nearest(places, distance);
}

// placeBeside returns the place before or after another. A stage goes on with its next micro-batch.
function placeBeside({ step, pass }, direction) {
  const steps = schedule.sequences[pass.sequence].steps;
  const next = steps[steps.indexOf(step.index) + direction];
  if (next !== undefined) return { step: profile.steps[next], pass };
  const passes = step.track.passes;
  const nextPass = passes[passes.indexOf(pass) + direction];
  return nextPass ? { step: profile.steps[steps.at(direction > 0 ? 0 : -1)], pass: nextPass } : { step, pass };
}

// phases joins a pipeline's cycles into its fill, steady state and flush.
const phases = [...Map.groupBy(schedule.cycles, (cycle) => cycle.phase)].map(([name, cycles]) => ({
  name, start: cycles[0].start, length: sum(cycles, (cycle) => cycle.length),
}));
