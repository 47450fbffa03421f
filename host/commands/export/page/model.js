// Counters, their series, and what those come to over a range.

const RUNNING = -1;  // the series of time on a CPU, from the scheduler's switches
const LOST = 'Capture_lost_events';
const MAX_LAYERS = 9;

// A polled delta covers the time since the reading before it. A part of a capture lacks the one
// before its first, which is taken to be as far away as the second.
function polledReadings(lane) {
  const [first, second] = lane.starts;
  const begin =
      whole.from && second ? Math.min(whole.from, 2 * first + lane.width - second) : whole.from;
  const endOf = i => i < 0 ? begin : Math.min(lane.starts[i] + lane.width, whole.to);
  return function*(range) {
    for (let i = Math.max(0, countBefore(lane, range.from) - 1);
         i < lane.starts.length && endOf(i - 1) < range.to; i++)
      if (endOf(i) > range.from) yield {from: endOf(i - 1), to: endOf(i), amount: lane.sum[i]};
  };
}

// If the range cuts through a reading, the sum is an estimate, and `coarseness` is that reading's
// length. A lane remembers its last summary, which a chart and a table both ask for.
function summariseLane(series, lane, range) {
  if (lane.summary?.from === range.from && lane.summary.to === range.to) return lane.summary;
  const {sum: [sum], count: [count], min: [min], max: [max]} = Steps.of(range).add(series, [lane]);
  const readings = [...lane.readings?.(range) ?? []];
  const isWhole = covers(range, whole);
  const coarseness = readings.filter(reading => !isWhole && !covers(range, reading))
                         .reduce((most, reading) => Math.max(most, lengthOf(reading)), 0);
  lane.summary = {...range, sum, count, min, max, coarseness};
  // The whole has the report's total. A loss is not played down: all of it may be in the range.
  if (lane.readings && (isWhole || series.counter === LOST))
    lane.summary.sum = total(readings, reading => reading.amount);
  return lane.summary;
}

// What some lanes of a series come to over a range.
function summarise(series, lanes, range) {
  const all = {sum: 0, count: 0, min: Infinity, max: -Infinity, coarseness: 0};
  for (const lane of lanes) {
    const one = summariseLane(series, lane, range);
    all.sum += one.sum;
    all.count += one.count;
    all.min = Math.min(all.min, one.min);
    all.max = Math.max(all.max, one.max);
    all.coarseness = Math.max(all.coarseness, one.coarseness);
  }
  // What is in flight adds up over CPUs and groups, and is none until it is first seen.
  if (series.isInFlight) all.count = lengthOf(range);
  return all;
}

const cpusSharing = series => series.perCpu ? capture.shownCpus.length : 1;

function valueText(series, value) {
  return series.isTime ? durationText(value) : exactText(value * series.scale, series.units);
}

function sumText(series, {sum, coarseness}) {
  if (!(coarseness || series.isEstimate) || !sum) return valueText(series, sum);
  return series.counter === LOST
      ? `up to ${exactText(sum)}`
      : ABOUT + (series.isTime ? durationText(sum) : roundText(sum * series.scale, series.units));
}

function levelText(series, {sum, count}) {
  return count ? shortText(sum / count * series.scale, series.units) : NOTHING;
}

function madeSeries(id, name, description, members) {
  const about = {title: '', name: '', units: '', description};
  return {id, label: name, counter: name, group: '', part: '', kind: 'amount', about, ...members};
}

// The recorded counter has a loss at the moment of its discovery; the marks know how long it took.
function lostSeries() {
  const losses = marks.filter(mark => mark.kind === 'lost_events');
  const lanes = [...groupBy(losses, mark => mark.cpu ?? 0)].map(([member, own]) => {
    const readings = own.map(({from, to, count}) => ({from, to, amount: count}));
    return {member, readings: range => readings.filter(reading => overlaps(reading, range))};
  });
  const perCpu = losses.every(mark => mark.cpu !== null);
  return madeSeries(null, LOST, 'Records that the kernel dropped', {lanes, perCpu});
}

// A counter that a program keeps itself. If several processes have one name, each is a group.
function ownSeries({id, name, units, pid, divisor, isLevel}, _, all) {
  const group = all.filter(other => other.name === name).length > 1 ? `pid ${pid}` : '';
  const series = madeSeries(id, name, 'From the program\'s own annotations',
                            {group, kind: isLevel ? 'level' : 'amount'});
  Object.assign(series.about, {units, multiplier: 1 / divisor});
  return Object.assign(series, {label: group ? `${name}[${group}]` : name});
}

// Adds what the page needs to know of a series: its lanes, and how its numbers read.
function prepareSeries(series) {
  const isScaled = series.kind !== 'timing' && !series.part;
  if (series.formula)
    series.lanes = (series.perCpu ? capture.shownCpus : [0]).map(member => ({member}));
  series.lanes = (series.lanes ?? cpuGrid.lanesOf(series.id)).sort((a, b) => a.member - b.member);
  series.scale = isScaled ? series.about.multiplier ?? 1 : 1;
  series.units = isScaled ? series.about.units : '';
  series.isTime = series.kind === 'timing' || series.id === RUNNING || series.isResidency ||
      (series.kind === 'amount' && series.units === 'ns' && series.scale === 1);
  series.name = series.groupName || series.group;
  series.title = [series.about.title, series.about.name].filter(Boolean).join(': ');
  if (series.isPolled) series.lanes.forEach(lane => lane.readings = polledReadings(lane));
  series.weight = series.group && !series.formula
      ? total(series.lanes, lane => Math.abs(sumOver(lane, whole)))
      : 0;
  return series;
}

const byLabel = new Intl.Collator('en', {numeric: true}).compare;
const recordedSeries = capture.series.map(prepareSeries);
const allSeries = [
  prepareSeries(
      madeSeries(RUNNING, 'CPU time', 'The time that the capture\'s threads ran', {perCpu: true})),
  prepareSeries(lostSeries()),
  ...capture.ownCounters.map(ownSeries).map(prepareSeries),
  ...recordedSeries.filter(series => series.counter !== LOST && !series.isOnlyInput)
      .sort((a, b) => byLabel(a.label, b.label)),
].filter(series => series.lanes.length);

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
function layersOf(members, colours) {
  const ranked = [...members].sort((a, b) => b.weight - a.weight);
  const rest = ranked.length > MAX_LAYERS ? ranked.splice(MAX_LAYERS - 1) : [];
  const layers = ranked.map(series => ({name: series.name, members: [series]}));
  if (rest.length) layers.push({name: `${rest.length} more`, members: rest});
  for (const layer of layers) layer.lanes = layer.members.flatMap(series => series.lanes);
  return colourLayers(layers, colours);
}

// The series of each chart. A counter's parts, such as unmatched spans, are only in the totals.
const listCounters =
    () => [...groupBy(allSeries.filter(series => !series.part), series => series.counter).values()];
