// The capture's data, and sums over it. Times are nanoseconds since the capture's start.

const readJson = id => JSON.parse(byId(id).textContent);
const capture = readJson('capture');

// A lane is one series on one CPU, bucket, thread or stack: the cells that hold anything. In a lane
// of stretches, `open` says how many go on from a cell's end to the next cell. In a lane of levels
// it is the level that does, and a sum is the level times its nanoseconds.
function readGrid(id) {
  const grid = readJson(id);
  for (const lane of grid.lanes) {
    const starts = lane.starts = lane.steps;
    for (let i = 0, time = capture.from; i < starts.length; i++)
      starts[i] = time += starts[i] * grid.width;
    lane.width = grid.width;
    for (const column of ['min', 'max']) lane[column] ??= 'first' in lane ? lane.open : lane.sum;
  }
  const bySeries = groupBy(grid.lanes, lane => lane.series);
  grid.lanesOf = series => bySeries.get(series) ?? [];
  return grid;
}

const cpuGrid = readGrid('cpu-cells');
// A value stamped at the capture's very end must be inside it too.
const whole = {
  from: capture.from,
  to: cpuGrid.lanes.reduce((to, lane) => Math.max(to, lane.starts.at(-1) + 1),
                           Math.max(capture.to, capture.from + 1)),
};

const lengthOf = range => range.to - range.from;
const overlaps = (a, b) => a.from < b.to && b.from < a.to;
const covers = (outer, inner) => outer.from <= inner.from && inner.to <= outer.to;
const isMuchWider = (outer, inner) => lengthOf(outer) > 1.01 * lengthOf(inner);

// The scheduler's records begin some time into a capture, and its shares are of the time since.
const scheduledLength = ({from, to}) => Math.max(1, to - Math.max(from, capture.scheduledFrom));

// The number of a lane's cells or slices that start before `time`.
function countBefore({starts}, time) {
  let low = 0, high = starts.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (starts[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Widens a range to whole cells, so that its sums are exact.
function snap(range, width) {
  const edge = (time, round) => capture.from + round((time - capture.from) / width) * width;
  return {
    from: Math.max(edge(range.from, Math.floor), whole.from),
    to: Math.min(edge(range.to, Math.ceil), whole.to),
  };
}

// Calls visit(from, to, number) for the stretches that go on between the cells of a range.
function eachGap(lane, range, visit) {
  const {starts, open} = lane;
  if (!open) return;
  for (let i = Math.max(0, countBefore(lane, range.from) - 1); starts[i] < range.to; i++) {
    if (!open[i]) continue;
    const from = Math.max(starts[i] + lane.width, range.from);
    const to = Math.min(starts[i + 1], range.to);
    if (to > from) visit(from, to, open[i]);
  }
}

// The range is of whole cells.
function sumOver(lane, range) {
  let sum = 0;
  for (let i = countBefore(lane, range.from); lane.starts[i] < range.to; i++) sum += lane.sum[i];
  eachGap(lane, range, (from, to, number) => sum += number * (to - from));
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

  static covering(view, width) {
    const {from} = snap(view, width);
    return new Steps(from, width, Math.ceil((view.to - from) / width));
  }

  static of(range) {
    return new Steps(range.from, lengthOf(range), 1);
  }

  indexOf(time) {
    return Math.floor((time - this.from) / this.width);
  }

  nearest(time) {
    return clamp(this.indexOf(time), 0, this.length - 1);
  }

  // The last step may reach past the capture's end, which must not lower its rate.
  durationOf(index) {
    return Math.min(this.width, whole.to - this.from - index * this.width);
  }

  rangeOf(index) {
    const from = this.from + index * this.width;
    return {from, to: from + this.durationOf(index)};
  }

  // Calls visit(index, shared) for each step that shares time with a stretch.
  across(from, to, visit) {
    for (let i = Math.max(0, this.indexOf(from)); i < this.length; i++) {
      const start = this.from + i * this.width;
      if (start >= to) break;
      visit(i, Math.min(to, start + this.width) - Math.max(from, start));
    }
  }

  add(series, lanes) {
    for (const lane of lanes) {
      if (series.kind === 'level') this.addLevels(lane);
      else if (lane.readings) this.spreadReadings(lane);
      else this.addAmounts(lane);
    }
    return this;
  }

  addAmounts(lane) {
    const {starts, sum, count, min, max} = lane;
    for (let i = countBefore(lane, this.from); starts[i] < this.to; i++) {
      const index = this.indexOf(starts[i]);
      this.sum[index] += sum[i];
      this.count[index] += count ? count[i] : 1;
      if (min[i] < this.min[index]) this.min[index] = min[i];
      if (max[i] > this.max[index]) this.max[index] = max[i];
    }
    eachGap(lane, this,
            (from, to, number) =>
                this.across(from, to, (index, shared) => this.sum[index] += number * shared));
  }

  // A reading is an amount that came about at some time in its own range, and is spread over that.
  spreadReadings(lane) {
    for (const {from, to, amount} of lane.readings(this)) {
      this.across(from, to, (index, shared) => {
        this.sum[index] += amount * (shared / (to - from));
        this.count[index]++;
      });
    }
  }

  hold(from, to, mean, min, max) {
    if (to <= from) return;
    this.across(from, to, (index, shared) => {
      this.sum[index] += mean * shared;
      this.count[index] += shared;
      if (min < this.min[index]) this.min[index] = min;
      if (max > this.max[index]) this.max[index] = max;
    });
  }

  addLevels(lane) {
    const {starts, open, width} = lane;
    for (let i = Math.max(0, countBefore(lane, this.from) - 1); starts[i] < this.to; i++) {
      const from = i ? starts[i] : capture.from + lane.first;
      const to = Math.min(starts[i] + width, whole.to);
      const mean = (lane.sum[i] - open[i] * (starts[i] + width - to)) / (to - from);
      // The level from the cell before holds for a part of this one.
      const isCarried = i && !(mean >= lane.min[i] && mean <= lane.max[i]) &&
          Math.abs(mean - open[i]) > 1e-6 * Math.abs(open[i - 1] - open[i]);
      const earlier = isCarried ? open[i - 1] : open[i];
      this.hold(from, to, mean, Math.min(lane.min[i], earlier), Math.max(lane.max[i], earlier));
      this.hold(to, starts[i + 1] ?? whole.to, open[i], open[i], open[i]);
    }
  }
}

// The cell that holds the greatest value of some lanes in a range, or null.
function findGreatest(lanes, range) {
  let best = null;
  for (const lane of lanes)
    for (let i = countBefore(lane, range.from); lane.starts[i] < range.to; i++)
      if (!best || lane.max[i] > best.value)
        best = {lane, value: lane.max[i], from: lane.starts[i], to: lane.starts[i] + lane.width};
  return best;
}

// Losses and widened bins. One that took no time is given some, so that a range can hold it.
const marks = capture.marks.map(mark => {
  const from = clamp(mark.from, whole.from, whole.to - 1);
  return {...mark, from, to: clamp(mark.to, from + 1, whole.to)};
});
const counterMarks = marks.filter(mark => !['lost_scheduler', 'throttled'].includes(mark.kind));
const schedulerMarks = marks.filter(mark => mark.isLoss);
const isOnCpu = (mark, cpu) => cpu === undefined || mark.cpu === null || mark.cpu === cpu;
