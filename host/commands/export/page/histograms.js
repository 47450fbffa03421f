// Distributions of spans' durations and of counters' values: percentiles, and histograms.

const MAX_HISTOGRAMS = 60;
const EXTREMES = 2 ** 31 - 1;  // in place of a bucket: the count, the least and the greatest
const PERCENTILES = {
  'p50': 500,
  'p90': 900,
  'p99': 990,
  'p99.9': 999
};

const bucketGrid = readGrid('bucket-cells');
const bucketLanes = series => bucketGrid.lanesOf(series.id);
const hasDistribution = series => bucketLanes(series).length > 0;

// The end of a bucket that is nearest to zero; support/distribution.h has the keys.
function bucketValue(key) {
  const size = Math.abs(key);
  return Math.sign(key) * (size < 128 ? size : (64 + size % 64) * 2 ** ((size >> 6) - 1));
}

// A percentile of some buckets' lanes in each of the steps, as `gavial report` works it out. The
// steps gain the counts and the extremes.
function percentileOfSteps(lanes, steps, thousandths) {
  steps.add({}, lanes.filter(lane => lane.member === EXTREMES));
  const left = steps.count.map(count => Math.ceil(count * thousandths / 1000));
  const values = left.map((rank, i) => !rank            ? NaN
                              : rank === steps.count[i] ? steps.max[i]
                              : rank === 1              ? steps.min[i]
                                                        : Infinity);
  for (const lane of lanes.filter(lane => lane.member !== EXTREMES)
           .sort((a, b) => a.member - b.member)) {
    for (let i = countBefore(lane, steps.from); lane.starts[i] < steps.to; i++) {
      const index = steps.indexOf(lane.starts[i]);
      if ((left[index] -= lane.sum[i]) <= 0 && values[index] === Infinity)
        values[index] = clamp(bucketValue(lane.member), steps.min[index], steps.max[index]);
    }
  }
  return values;
}

const sizeText = (series, value) =>
    series.isTime ? durationText(value) : roundText(value * series.scale, series.units);

// Counts by power of two. Octave 0 holds 0 and 1, and those below it are the negative values'.
function countOctaves(buckets) {
  const counts = new Map();
  for (const {member, sum: [count]} of buckets) {
    const value = bucketValue(member), power = Math.floor(Math.log2(Math.abs(value) || 1));
    const octave = value < 0 ? -1 - power : power;
    counts.set(octave, (counts.get(octave) ?? 0) + count);
  }
  return counts;
}

function octaveText(series, octave) {
  const text = value => series.isTime || Math.abs(value * series.scale) < 1e4
      ? sizeText(series, value)
      : shortText(value * series.scale, series.units);
  const [from, to] = octave < 0 ? [-(2 ** -octave), -(2 ** (-octave - 1))]
                                : [octave && 2 ** octave, 2 ** (octave + 1)];
  return `${text(from)} \u2013 ${text(to)}`;
}

function octaveRows(series, counts) {
  const used = [...counts.keys()].sort((a, b) => a - b), largest = Math.max(...counts.values());
  const row = octave => {
    const count = counts.get(octave) ?? 0, bar = element('div');
    bar.style.width = count ? `max(1px, ${100 * count / largest}%)` : '0';
    return element('div', 'bucket', element('span', 'quiet', octaveText(series, octave)), bar,
                   element('span', '', exactText(count)));
  };
  return used.flatMap((octave, i) => {
    const empty = i ? octave - used[i - 1] - 1 : 0;
    const between = empty > 3 ? [element('div', 'bucket', element('span', 'quiet', '\u22ee'))]
                              : Array.from({length: empty}, (_, j) => row(used[i - 1] + 1 + j));
    return [...between, row(octave)];
  });
}

function histogram(series, range) {
  // Each bucket as a lane of one cell, which the several percentiles then share.
  const extremes = bucketLanes(series).find(lane => lane.member === EXTREMES);
  const buckets =
      bucketLanes(series)
          .filter(lane => lane !== extremes)
          .map(lane => ({member: lane.member, starts: [range.from], sum: [sumOver(lane, range)]}))
          .filter(({sum: [count]}) => count);
  if (!buckets.length) return [];

  const figure = ([name, thousandths]) => {
    const [value] = percentileOfSteps([extremes, ...buckets], Steps.of(range), thousandths);
    return element('span', '', element('span', 'quiet', name), ' ', sizeText(series, value));
  };
  const figures = Object.entries({min: 1e-9, ...PERCENTILES, max: 1000}).map(figure);
  if (series.isCoarse) figures.push(element('span', 'coarse', 'percentiles within 34%'));
  return [element('div', 'histogram', cutText('h3', series.label),
                  element('div', 'percentiles', ...figures),
                  ...octaveRows(series, countOctaves(buckets)))];
}

function showHistograms(state) {
  const range = showRange('histograms-range', state, bucketGrid.width);
  const named = allSeries.filter(series => state.filter.hasSeries(series));
  const listed = named.filter(hasDistribution).sort((a, b) => b.weight - a.weight);
  const cards = [];
  while (listed.length && cards.length < MAX_HISTOGRAMS)
    cards.push(...histogram(listed.shift(), range));

  const note = (count, text) => count && cards.push(element('p', 'quiet', `${count} ${text}`));
  note(listed.length, 'more; use the filter to see them');
  note(named.filter(series => series.lacksDistribution).length,
       'more did not fit in this page; export them with -C');
  byId('histograms').replaceChildren(...cards);
  byId('histograms-section').hidden = !cards.length;
}
