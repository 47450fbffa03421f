// The capture's data, and sums over it. Times are nanoseconds since the capture's start.

const RUNNING = -1;  // the series of time on a CPU, from the scheduler's switches
const MAX_LAYERS = 9;

const readJson = id => JSON.parse(byId(id).textContent);
const capture = readJson('capture');

// A lane is one series on one CPU, histogram bucket or thread: the cells that hold anything.
function readGrid(id) {
  const grid = readJson(id);
  grid.bySeries = new Map();
  for (const lane of grid.lanes) {
    lane.width = grid.width;
    lane.starts = new Float64Array(lane.steps.length);
    for (let i = 0, time = capture.from; i < lane.steps.length; i++)
      lane.starts[i] = time += lane.steps[i] * grid.width;
    for (const column of ['min', 'max', 'last']) lane[column] ??= lane.sum;
    if (!grid.bySeries.has(lane.series)) grid.bySeries.set(lane.series, []);
    grid.bySeries.get(lane.series).push(lane);
    grid.lastStart = Math.max(grid.lastStart ?? 0, lane.starts.at(-1));
  }
  return grid;
}

const cpuGrid = readGrid('cpu-cells');
const bucketGrid = readGrid('bucket-cells');
const threadGrid = readGrid('thread-cells');
// A value stamped at the capture's very end must be inside it too.
const whole = {
  from: capture.from,
  to: Math.max(capture.to, (cpuGrid.lastStart ?? capture.from) + 1)
};

// The number of cells that start before `time`.
function cellsBefore(lane, time) {
  let low = 0, high = lane.starts.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.starts[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Widens a range to whole cells, so that its sums are exact.
function snap(range, width) {
  const edge = (time, round) => capture.from + round((time - capture.from) / width) * width;
  return {from: edge(range.from, Math.floor), to: Math.min(edge(range.to, Math.ceil), whole.to)};
}

function sumOver(lane, range) {
  let sum = 0;
  for (let i = cellsBefore(lane, range.from); lane.starts[i] < range.to; i++) sum += lane.sum[i];
  return sum;
}

// Equal steps of time. For a level, sum / count is its mean over time, and CPUs.
class Steps {
  constructor(from, width, length) {
    Object.assign(this, {from, width, length, to: from + width * length});
    this.sum = new Float64Array(length);
    this.count = new Float64Array(length);
    this.min = new Float64Array(length).fill(Infinity);
    this.max = new Float64Array(length).fill(-Infinity);
  }

  indexOf(time) {
    return Math.floor((time - this.from) / this.width);
  }

  // The last step may reach past the capture's end, which must not lower its rate.
  durationOf(index) {
    return Math.min(this.width, whole.to - this.from - index * this.width);
  }

  // Calls visit(index, shared) for each step that shares time with a stretch.
  across(from, to, visit) {
    for (let i = Math.max(0, this.indexOf(from)); i < this.length; i++) {
      const start = this.from + i * this.width;
      if (start >= to) break;
      visit(i, Math.min(to, start + this.width) - Math.max(from, start));
    }
  }

  add(series, lane) {
    if (series.kind === 'level') this.addLevels(lane);
    else this.addAmounts(lane);
  }

  addAmounts(lane) {
    for (let i = cellsBefore(lane, this.from); lane.starts[i] < this.to; i++) {
      const index = this.indexOf(lane.starts[i]);
      this.sum[index] += lane.sum[i];
      this.count[index] += lane.count ? lane.count[i] : 1;
      if (lane.max[i] > this.max[index]) this.max[index] = lane.max[i];
    }
  }

  // A polled delta is drawn across the time since the reading before it.
  spreadAmounts(lane) {
    for (let i = cellsBefore(lane, this.from); i < lane.starts.length; i++) {
      const from = i ? lane.starts[i - 1] + lane.width : capture.from;
      const to = lane.starts[i] + lane.width;
      if (from >= this.to) break;
      this.across(from, to, (index, shared) => {
        this.sum[index] += lane.sum[i] * shared / (to - from);
        this.max[index] = Math.max(this.max[index], lane.max[i]);
      });
    }
  }

  hold(from, to, mean, min, max) {
    this.across(from, Math.min(to, whole.to), (index, shared) => {
      this.sum[index] += mean * shared;
      this.count[index] += shared;
      if (min < this.min[index]) this.min[index] = min;
      if (max > this.max[index]) this.max[index] = max;
    });
  }

  addLevels(lane) {
    for (let i = Math.max(0, cellsBefore(lane, this.from) - 1); lane.starts[i] < this.to; i++) {
      const end = lane.starts[i] + lane.width, next = lane.starts[i + 1] ?? whole.to;
      const mean = lane.sum[i] / (lane.count ? lane.count[i] : 1);
      this.hold(lane.starts[i], end, mean, lane.min[i], lane.max[i]);
      if (next > end) this.hold(end, next, lane.last[i], lane.last[i], lane.last[i]);
    }
  }
}

// What a series, or some lanes of one, come to over a range.
function summarise(series, lanes, range) {
  const steps = new Steps(range.from, range.to - range.from, 1);
  for (const lane of lanes) steps.add(series, lane);
  return {sum: steps.sum[0], count: steps.count[0], min: steps.min[0], max: steps.max[0]};
}

// Adds what the page needs to know of a series: its lanes, and how its numbers read.
function prepareSeries(series) {
  const isScaled = series.kind !== 'timing' && !series.part;
  series.lanes = (cpuGrid.bySeries.get(series.id) || []).sort((a, b) => a.member - b.member);
  series.scale = isScaled ? series.about.multiplier ?? 1 : 1;
  series.units = isScaled ? series.about.units : '';
  series.isTime = series.kind === 'timing' || series.id === RUNNING;
  series.weight = series.lanes.reduce((sum, lane) => sum + Math.abs(sumOver(lane, whole)), 0);
  return series;
}

const valueText = (series, value) =>
    series.isTime ? durationText(value) : exactText(value * series.scale, series.units);

function levelText(series, {sum, count}) {
  return count ? shortText(sum / count * series.scale, series.units) : NOTHING;
}

const RUNNING_SERIES = {
  id: RUNNING,
  label: 'CPU time',
  counter: 'CPU time',
  group: '',
  part: '',
  kind: 'amount',
  perCpu: true,
  about: {
    title: 'CPU activity',
    name: '',
    units: '',
    description: 'Time not idle, from the scheduler\'s switches'
  },
};
const allSeries = [
  ...cpuGrid.bySeries.has(RUNNING) ? [RUNNING_SERIES] : [],
  ...capture.series.sort((a, b) => a.label.localeCompare(b.label, 'en', {numeric: true})),
].map(prepareSeries);

// A group keeps its colour from chart to chart where it can. `known` holds those given so far.
function colourLayers(layers, known) {
  const free = new Set(Array(MAX_LAYERS).keys());
  for (const layer of layers)
    if (free.delete(known.get(layer.name))) layer.colour = known.get(layer.name);
  for (const layer of layers.filter(layer => layer.colour === undefined)) {
    [layer.colour] = free;
    free.delete(layer.colour);
    if (!known.has(layer.name)) known.set(layer.name, layer.colour);
  }
  return layers;
}

// A layer has one colour: a group, or the smallest groups together.
function layersOf(members) {
  const ranked = [...members].sort((a, b) => b.weight - a.weight);
  const rest = ranked.length > MAX_LAYERS ? ranked.splice(MAX_LAYERS - 1) : [];
  const layers = ranked.map(series => ({name: series.group, lanes: series.lanes}));
  if (rest.length)
    layers.push({name: `${rest.length} more`, lanes: rest.flatMap(series => series.lanes)});
  return layers;
}

// One chart for each counter; its parts, such as unmatched spans, are only in the totals.
function listCounters() {
  const byCounter = new Map(), colours = new Map();
  for (const series of allSeries.filter(series => !series.part)) {
    if (!byCounter.has(series.counter)) byCounter.set(series.counter, []);
    byCounter.get(series.counter).push(series);
  }
  return [...byCounter.values()].map(members => {
    const lanes = members.flatMap(series => series.lanes);
    const cpus = [...new Set(lanes.map(lane => lane.member))].sort((a, b) => a - b);
    return {
      members,
      series: members[0],
      lanes,
      cpus,
      layers: colourLayers(layersOf(members), colours)
    };
  });
}
