// The rows that are not counters: who ran on each CPU, what threads did, and programs' phases.

const HEADING_HEIGHT = 28;
const MAX_THREAD_STRIPS = 8;
const MAX_PHASE_STRIPS = 32;
const MIN_SLICE_PIXELS = 2;

// Slices do not overlap. One whose count is above 1 stands for several, and has the label of the
// one that took most of the time, if any did.
function readSlices(id) {
  const set = readJson(id);
  for (const lane of set.lanes) {
    const column = offset =>
        Float64Array.from({length: lane.slices.length / 5}, (_, i) => lane.slices[5 * i + offset]);
    const [starts, lengths, labels, idle, counts] = [0, 1, 2, 3, 4].map(column);
    for (let i = 0, time = capture.from; i < starts.length; time += lengths[i++])
      starts[i] = time += starts[i];
    Object.assign(lane, {starts, lengths, labels, idle, counts, slices: null});
  }
  return set;
}

const runSlices = readSlices('run-slices');
const phaseSlices = readSlices('phase-slices');

// Calls visit(block) for what a lane shows in a view. Slices too narrow to see are joined.
function eachBlock(lane, {view, least, shown}, visit) {
  let block = null;
  for (let i = Math.max(0, countBefore(lane, view.from) - 1); lane.starts[i] < view.to; i++) {
    const from = lane.starts[i], to = from + lane.lengths[i], label = lane.labels[i];
    if (!shown.has(label)) continue;
    const busy = to - from - lane.idle[i], count = lane.counts[i];
    if (block && to - block.from <= least) {
      block.lead += label === block.label ? busy : -busy;
      if (block.lead < 0) [block.label, block.lead] = [label, -block.lead];
      block.to = to;
      block.busy += busy;
      block.count += count;
    } else {
      if (block) visit(block);
      block = {from, to, label, busy, count, lead: busy};
    }
  }
  if (block) visit(block);
}

// A kind of it gives nameOf(label), longNameOf(label), emptyText(range, strip), and the `noun` for
// a slice.
class SliceRow extends Row {
  constructor(name, description, slices) {
    super(name, '', description);
    this.marks = schedulerMarks;
    this.node.classList.add('plain');
    this.timeOf = new Map();
    for (const {labels, lengths, idle} of slices.lanes)
      labels.forEach((label, i) => this.timeOf.set(
                         label, (this.timeOf.get(label) ?? 0) + lengths[i] - idle[i]));
  }

  // Shows only some labels. Their names get colours by the time that they have.
  show(isShown) {
    this.shown = new Set([...this.timeOf.keys()].filter(isShown));
    const names =
        [...groupBy(this.shown, this.nameOf)]
            .map(([name, labels]) => [name, total(labels, label => this.timeOf.get(label))])
            .sort((a, b) => b[1] - a[1]);
    this.ranks = new Map(names.map(([name], rank) => [name, rank]));
  }

  tintOf(name, theme) {
    const rank = this.ranks.get(name), last = theme.tints.length - 1;
    return theme.tints[this.repeatsTints ? rank % last : Math.min(rank, last)];
  }

  paint(plot) {
    this.least = lengthOf(plot.view) / plot.width * MIN_SLICE_PIXELS;
    this.view = plot.view;
    const pixels = new Map(), wide = [], markers = [], height = this.barHeight;
    const pixelFor = label => {
      if (!pixels.has(label))
        pixels.set(label, pixelOf(this.tintOf(this.nameOf(label), plot.theme)));
      return pixels.get(label);
    };
    plot.stretches(stretch => this.strips.forEach(({lane}, i) => {
      const top = this.stripTop(i);
      eachBlock(lane, this, block => {
        if (!block.busy) return markers.push([block, top]);
        // A block that is partly idle, or narrower than it is drawn, is lower.
        const filled = height * block.busy / Math.max(lengthOf(block), this.least / 2);
        const drawn = Math.round(Math.max(filled, Math.min(3, height / 2)));
        stretch(pixelFor(block.label), block, top + height - drawn, drawn);
        if (block.count === 1 && lengthOf(block) >= 4 * this.least) wide.push([block, top]);
      });
    }));
    for (const [block, top] of markers)
      plot.box(plot.theme.text, plot.x(block.from) - 1, top, 2, height);
    for (const [block, top] of wide) {
      plot.box(plot.theme.page, plot.x(block.from), top, 1, height, 0.7);
      plot.caption(this.nameOf(block.label), block, top, height);
    }
  }

  // The block under the pointer, or one that is within its reach.
  blockAt(time, strip) {
    let best = null, reach = this.least;
    eachBlock(this.strips[strip].lane, this, block => {
      const distance = Math.max(block.from - time, time - block.to, 0);
      if (distance <= reach) [best, reach] = [block, distance];
    });
    return best;
  }

  rangeAt(time, strip) {
    const block = this.blockAt(time, strip);
    return block?.busy && block.count === 1 ? {from: block.from, to: block.to} : null;
  }

  describe(time, strip, theme) {
    const block = this.blockAt(time, strip), {name} = this.strips[strip];
    if (!block) {
      const range = snap({from: time, to: time + 1}, roundUp(Math.max(1, this.least)));
      return {range, lines: [entry(this.emptyText(range, strip), name)]};
    }
    const label =
        [swatch(this.tintOf(this.nameOf(block.label), theme)), this.longNameOf(block.label)];
    const lines =
        block.count === 1 ? [entry(block.busy ? durationText(block.busy) : 'marker', ...label)] : [
          entry(durationText(block.busy), countText(block.count, this.noun)),
          entry('', 'Among them ', ...label),
        ];
    return {range: block, lines: [element('div', '', name), ...lines]};
  }
}

class RunRow extends SliceRow {
  noun = 'run';

  constructor() {
    super('On each CPU', 'The thread that ran. A click selects its run.', runSlices);
    this.node.id = 'runs';
  }

  nameOf = label => threadOf(label).name;
  longNameOf = label => threadText(threadOf(label));

  emptyText(range, strip) {
    const lane = this.strips[strip].unknown;
    if (range.from < capture.scheduledFrom) return 'not recorded yet';
    if (lane && sumOver(lane, snap(range, stateGrid.width))) return 'not known';
    return this.showsAll ? 'idle' : 'none of these threads';
  }

  layOut({filter}) {
    const strips = capture.shownCpus.map(
        cpu => ({
          ...cpuStrip(cpu),
          lane: runSlices.lanes.find(lane => lane.group === cpu) ?? {starts: []},
          unknown: unknownLanes.find(lane => lane.member === cpu),
        }));
    this.show(label => filter.hasThread(threadOf(label)));
    this.showsAll = filter.isEmpty && capture.isSystemWide && !capture.narrowedTo;
    this.node.hidden = !this.shown.size;
    this.setStrips(strips, HEADING_HEIGHT);
  }

  // Time of which nothing is known must not look idle.
  paint(plot) {
    const width = stepWidth(plot.view, plot.width, stateGrid.width);
    this.strips.forEach(({unknown}, i) => {
      const before = {from: whole.from, to: capture.scheduledFrom};
      if (lengthOf(before) > 0)
        plot.stretch(plot.theme.quiet, before, this.stripTop(i), this.barHeight, 0.4);
      if (!unknown) return;
      const steps = Steps.covering(plot.view, width).add({}, [unknown]);
      steps.sum.forEach((ns, index) => ns &&
                            plot.step(plot.theme.quiet, steps, index, this.stripTop(i),
                                      this.barHeight, 0.4 * ns / width));
    });
    super.paint(plot);
    const busiest = [...this.ranks.keys()].slice(0, plot.theme.tints.length - 1);
    plot.legend(busiest.map(name => [name, this.tintOf(name, plot.theme)]));
  }
}

class PhaseRow extends SliceRow {
  noun = 'phase';
  repeatsTints = true;

  constructor() {
    super('Phases', 'What programs said that they were doing. A click selects a phase.',
          phaseSlices);
    this.node.id = 'phase-row';
    this.rest = element('span', 'quiet');
    this.label.firstChild.append(this.rest);
  }

  nameOf = label => capture.phases.names[label];
  longNameOf = this.nameOf;
  emptyText = () => 'no phase';

  // The middle of the longest phase of a cell, which has the phase's name as its lane's member.
  placeOf({from, value, lane: {member}}) {
    const time = Math.max(whole.from, from - value / 2);
    const hasIt = ({lane}) => {
      const index = countBefore(lane, time + 1) - 1;
      return lane.labels[index] === member && lane.starts[index] + lane.lengths[index] > time;
    };
    return {time, strip: this.strips.findIndex(hasIt)};
  }

  layOut({filter}) {
    const tracked = ({group}) => {
      const track = capture.phases.tracks[group];
      return filter.matches(track.channel) || filter.hasThread(track);
    };
    // The filter chooses threads and channels if it names any, and else phases.
    const isByTrack = phaseSlices.lanes.some(tracked);
    this.show(label => isByTrack || filter.matches(this.nameOf(label)));
    const lanes = phaseSlices.lanes.filter(
        isByTrack ? tracked : lane => lane.labels.some(label => this.shown.has(label)));
    const strips = lanes.slice(0, MAX_PHASE_STRIPS).map(lane => {
      const track = capture.phases.tracks[lane.group];
      return {name: [threadText(track), track.channel].filter(Boolean).join(': '), lane};
    });
    this.node.hidden = !lanes.length;
    this.rest.textContent = lanes.length > strips.length || capture.phases.hasMoreLanes
        ? `${strips.length} of ${lanes.length}${capture.phases.hasMoreLanes ? '+' : ''} rows`
        : '';
    this.setStrips(strips, HEADING_HEIGHT, Infinity);
    // The deeper strips of a track go without saying.
    strips.forEach(({name}, i) => this.names.children[i].hidden = name === strips[i - 1]?.name);
  }
}

// A strip for each of the busiest threads, with the share of each step that it spent in each state.
class ThreadRow extends Row {
  constructor() {
    super('Threads', '', 'The busiest in the selection. The filter finds others.');
    this.marks = schedulerMarks;
    this.node.id = 'thread-row';
    this.node.classList.add('plain');
    this.rest = element('span', 'quiet');
    this.label.firstChild.append(this.rest);
  }

  static STATES = [
    {key: 'running', name: 'Running', colour: theme => theme.palette[2]},
    {key: 'preempted', name: 'Preempted', colour: theme => theme.palette[1]},
    {key: 'blocked', name: 'Blocked', colour: theme => theme.line},
  ];

  layOut({filter}) {
    this.node.hidden = !scheduledThreads.some(thread => filter.hasThread(thread));
  }

  // The number of strips stays, so that a selection does not move what is below.
  showSelection({filter, selection}) {
    const range = snap(selection || whole, stateGrid.width);
    const ranked = scheduledThreads.filter(thread => filter.hasThread(thread))
                       .map(thread => ({thread, ns: stateOver(thread, 'running', range)}))
                       .sort((a, b) => b.ns - a.ns);
    const strips =
        ranked.slice(0, MAX_THREAD_STRIPS).map(({thread}) => ({name: threadText(thread), thread}));
    this.rest.textContent = ranked.length > strips.length
        ? `busiest ${strips.length} of ${exactText(ranked.length)}`
        : '';
    this.setStrips(strips, HEADING_HEIGHT);
  }

  paint(plot) {
    const width = stepWidth(plot.view, plot.width, stateGrid.width), height = this.barHeight;
    this.strips.forEach((strip, row) => {
      strip.steps = ThreadRow.STATES.map(
          ({key}) => Steps.covering(plot.view, width).add({}, strip.thread.lanes[key] ?? []));
      for (let i = 0; i < strip.steps[0].length; i++) {
        let left = height;
        strip.steps.forEach((steps, state) => {
          if (!steps.sum[i]) return;
          const part = clamp(Math.round(height * steps.sum[i] / steps.durationOf(i)), 1, left);
          left -= Math.min(part, left);
          plot.step(ThreadRow.STATES[state].colour(plot.theme), steps, i, this.stripTop(row) + left,
                    part);
        });
      }
    });
    plot.legend(ThreadRow.STATES.map(({name, colour}) => [name, colour(plot.theme)]));
  }

  describe(time, strip, theme) {
    const {name, steps} = this.strips[strip], index = steps[0].nearest(time);
    const lines = ThreadRow.STATES.flatMap(({name, colour}, state) => {
      const ns = steps[state].sum[index];
      return ns ? [entry(durationText(ns), swatch(colour(theme)), name)] : [];
    });
    return {range: steps[0].rangeOf(index), lines: [element('div', '', name), ...lines]};
  }
}
