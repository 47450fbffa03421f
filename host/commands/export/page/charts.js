// A chart: one counter's row in the timeline.

// A measure turns steps into what is drawn: `value` of one step, its `text`, and the scale's note.
function amountMeasure(series) {
  const perSecond = series.about.display === 'hertz';
  return {
    stacks: true,
    value: (steps, i) => steps.sum[i] * series.scale * (perSecond ? 1e9 / steps.durationOf(i) : 1),
    text: (value, format) => (series.isTime ? durationText(value) : format(value, series.units)) +
        (perSecond ? '/s' : ''),
    note: steps => perSecond ? '' : ` per ${durationText(steps.width)}`,
  };
}

function levelMeasure(series) {
  const pick = (steps, i) => {
    if (series.about.display === 'minimum') return steps.min[i];
    if (series.about.display !== 'average') return steps.max[i];
    return steps.sum[i] / (series.isInFlight ? steps.durationOf(i) : steps.count[i]);
  };
  return {
    value: (steps, i) => steps.count[i] ? pick(steps, i) * series.scale : NaN,
    text: (value, format) => format(value, series.units),
  };
}

const perStep = steps => ` per ${durationText(steps.width)}`;
const SPAN_MEASURES = {
  time: {stacks: true, value: (steps, i) => steps.sum[i], text: durationText, note: perStep},
  count: {
    stacks: true,
    value: (steps, i) => steps.count[i],
    text: (value, format) => format(value),
    note: perStep
  },
  mean: {isDotted: true, value: (steps, i) => steps.sum[i] / steps.count[i], text: durationText},
  longest: {
    isDotted: true,
    value: (steps, i) => steps.count[i] ? steps.max[i] : NaN,
    text: durationText
  },
};

const percentileMeasure = (series, thousandths) => ({
  thousandths,
  isDotted: true,
  text: value => series.isTime ? durationText(value) : shortText(value, series.units),
});

// What a chart can draw, by name. The first is the usual one.
function measuresOf(series) {
  const percentiles = Object.entries(hasDistribution(series) ? PERCENTILES : {})
                          .map(([name, part]) => [name, percentileMeasure(series, part)]);
  const own = series.formula     ? {value: {text: value => fineText(value, series.units)}}
      : series.kind === 'level'  ? {level: levelMeasure(series)}
      : series.kind === 'amount' ? {sum: amountMeasure(series)}
      : series.about.isLatency   ? {longest: SPAN_MEASURES.longest, ...SPAN_MEASURES}
                                 : SPAN_MEASURES;
  return new Map([...Object.entries(own), ...percentiles]);
}

const shareMeasure = cpus => ({
  stacks: true,
  top: 100,
  value: (steps, i) => 100 * steps.sum[i] / steps.durationOf(i) / cpus,
  text: value => roundText(value, '%'),
});

function extentOf(rows) {
  let low = Infinity, high = -Infinity;
  for (const values of rows) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return {low, high};
}

// Round limits from zero; a level far from zero gets limits around its own range instead.
function scaleOf({low, high}, mayFloat) {
  if (mayFloat && low > 0 && low > high * 0.75 && high > low) {
    const unit = roundUp(Math.max(high - low, high / 100) / 2);
    return {low: Math.floor(low / unit) * unit, high: Math.ceil(high / unit) * unit};
  }
  const limit = value => {
    const unit = roundUp(value / 5);
    return Math.ceil(value / unit - 1e-9) * unit;
  };
  return {low: low < 0 ? -limit(-low) : 0, high: high > 0 ? limit(high) : low < 0 ? 0 : 1};
}

const peakAt = (rows, index) => rows.reduce((peak, row) => Math.max(peak, row.steps.max[index]), 0);

// Where a cell's longest span lay: it ended inside the cell, or inside the wider bin of a slow
// host.
function rangeOfLongest(cell) {
  const wide = marks.find(mark => mark.kind === 'coarsened' && overlaps(mark, cell));
  const to = wide ? Math.max(cell.to, wide.count ? cell.from + wide.count : wide.to) : cell.to;
  return snap({from: cell.from - cell.value, to}, cell.lane.width);
}

// A link to the longest span of some lanes, which `row` shows.
function longestLink(lanes, range, ns, row, ...words) {
  const go = () => {
    const cell = findGreatest(lanes, range);
    goToMoment(rangeOfLongest(cell), row, row.placeOf(cell));
  };
  return Object.assign(button('link longest', go, ...words, durationText(ns)), {title: 'Go there'});
}

class Chart extends Row {
  constructor(members, colours) {
    const [series] = members, {counter, title, about} = series;
    super(counter, title, about.description);
    Object.assign(this, {series, colours, allMembers: members});
    this.marks = series.id === RUNNING ? schedulerMarks : counterMarks;
    this.node.dataset.counter = counter;
    this.figure = element('span', 'figure');
    this.details = element('div', 'details');
    this.legend = element('div', 'legend');
    this.label.append(element('div', 'summary', this.figure), this.details, this.legend);
    this.measures = measuresOf(members.find(hasDistribution) ?? series);
    if (this.measures.size > 1) this.figure.after(this.chooser = this.makeChooser());
    // Colours are given now, so that a filter does not change them.
    layersOf(members, colours);
  }

  get usualMeasure() {
    return this.measures.keys().next().value;
  }

  makeChooser() {
    const select = element('select', '',
                           ...[...this.measures.keys()].map(name => element('option', '', name)));
    select.autocomplete = 'off';
    select.setAttribute('aria-label', `What to draw of ${this.name}`);
    select.onchange = () => change(state => {
      if (select.value === this.usualMeasure) state.measures.delete(this.name);
      else state.measures.set(this.name, select.value);
    });
    return select;
  }

  get isShare() {
    return this.series.id === RUNNING || this.series.isResidency;
  }

  get measure() {
    if (this.isShare) return shareMeasure(this.isSplit ? 1 : cpusSharing(this.series));
    return this.measures.get(this.measureName);
  }

  layOut(state) {
    this.members = this.allMembers.filter(series => state.filter.hasSeries(series));
    this.node.hidden = !this.members.length;
    this.lanes = this.members.flatMap(series => series.lanes);

    const chosen = state.measures.get(this.name);
    this.measureName = this.measures.has(chosen) ? chosen : this.usualMeasure;
    if (this.chooser) this.chooser.value = this.measureName;

    // Distributions are kept for all CPUs together.
    this.isSplit = state.isSplit && this.series.perCpu && !this.measure.thousandths;
    this.layers = this.isSplit ? this.cpuLayers() : layersOf(this.members, this.colours);
    // Formulas do not add up, so the smallest groups have no line together.
    if (this.series.formula)
      this.layers = this.layers.filter(({members}) => !(members?.length > 1));
    this.setStrips(this.isSplit ? this.layers : []);
    const named = this.isSplit || !this.members.some(one => one.group) ? [] : this.layers;
    this.legend.replaceChildren(...named.map(
        layer => element('span', 'cut', swatch(state.theme.palette[layer.colour]), layer.name)));
  }

  placeOf({from, lane}) {
    return {time: from, strip: this.strips.findIndex(({cpu}) => cpu === lane.member)};
  }

  cpuLayers() {
    return [...groupBy(this.lanes, lane => lane.member)]
        .sort(([a], [b]) => a - b)
        .map(([cpu, lanes]) => ({...cpuStrip(cpu), colour: 0, lanes}));
  }

  // The one number beside the chart, and what it is.
  figureOf(summary, range) {
    const {series} = this, {sum, count} = summary;
    if (series.formula) return [formulaText(series, summary), 'overall'];
    if (series.isResidency) {
      const sums = this.members.map(one => summarise(one, one.lanes, range).sum);
      const most = Math.max(...sums), all = lengthOf(range) * cpusSharing(series);
      return [percentText(most, all), most ? `at ${this.members[sums.indexOf(most)].name}` : ''];
    }
    if (series.kind === 'level') return [levelText(series, summary), 'mean'];
    if (series.about.isLatency) return [count ? durationText(sum / count) : NOTHING, 'mean'];
    if (series.id === RUNNING)
      return [percentText(sum, scheduledLength(range) * cpusSharing(series)), 'busy'];

    const isLong = !series.isTime && !series.isEstimate && Math.abs(sum * series.scale) >= 1e9;
    return [
      isLong ? shortText(sum * series.scale, series.units) : sumText(series, summary),
      series.isEstimate ? 'estimated' : 'total'
    ];
  }

  showSelection({selection}) {
    const range = snap(selection || whole, cpuGrid.width);
    const summary = this.series.formula
        ? summariseFormula(this.series, this.members.length > 1 ? '' : this.members[0].group,
                           undefined, range)
        : summarise(this.series, this.lanes, range);
    const [figure, meaning] = this.figureOf(summary, range);
    const where = !selection ? ''
        : summary.coarseness || isMuchWider(range, selection)
        ? element('span', 'coarse', ', coarser than the selection')
        : covers(selection, range) ? ' in selection'
                                   : ' in selection, to whole cells';
    this.figure.replaceChildren(figure, ' ', element('span', 'quiet', meaning, where));
    if (this.series.kind !== 'timing') return;
    this.details.replaceChildren(
        summary.count ? longestLink(this.lanes, range, summary.max, this, 'longest ') : '');
  }

  // Sums lanes into steps, in a row for each layer.
  gather(view, width) {
    this.rows = this.layers.map(layer => {
      const steps = Steps.covering(view, width);
      return {...layer, steps, values: this.valuesOf(layer, steps)};
    });
  }

  valuesOf({members = this.members, lanes, cpu}, steps) {
    const {measure, series} = this;
    if (series.formula)
      return formulaValues(series.formula, members.length > 1 ? '' : members[0].group, cpu, steps);
    if (measure.thousandths)
      return percentileOfSteps(members.flatMap(bucketLanes), steps, measure.thousandths)
          .map(one => one * series.scale);
    return steps.add(series, lanes).sum.map((_, i) => measure.value(steps, i));
  }

  paint(plot) {
    const {width} = this.measure.thousandths ? bucketGrid : cpuGrid;
    this.gather(plot.view, stepWidth(plot.view, plot.width, width));
    if (this.isSplit) this.paintStrips(plot);
    else this.paintLayers(plot);

    const {steps} = this.rows[0];
    const peaks = once(() => steps.sum.map((_, i) => peakAt(this.rows, i)));
    if (this.hasPeaks) plot.spikes(steps, peaks());
    const longest =
        this.series.kind === 'timing' && !this.measure.thousandths && Math.max(...peaks());
    if (!longest) return;
    const {from, to} = steps.rangeOf(peaks().indexOf(longest));
    plot.flag((from + to) / 2, `longest ${durationText(longest)}`);
  }

  get hasPeaks() {
    return this.series.kind === 'amount' && !this.isShare && this.measure.stacks &&
        !this.lanes[0].readings && this.rows[0].steps.width > capture.resolutionNs;
  }

  scaleText(value) {
    return this.measure.text(value, shortText) + (this.measure.note?.(this.rows[0].steps) ?? '');
  }

  // The least and greatest level of each step, which a line alone would hide.
  bandOf({steps}) {
    return [steps.min, steps.max].map(
        edge => edge.map((value, i) => steps.count[i] ? value * this.series.scale : NaN));
  }

  paintLayers(plot) {
    const {measure, rows} = this, {steps} = rows[0], values = rows.map(row => row.values);
    const isLevel = this.series.kind === 'level' && !this.series.formula;
    const piled = sign => values[0].map(
        (_, i) => values.reduce((sum, row) => sum + (row[i] * sign > 0 ? row[i] : 0), 0));
    const bands = isLevel ? rows.map(row => this.bandOf(row)) : [];
    const extent = extentOf(measure.stacks ? [piled(1), piled(-1)] : [...values, ...bands.flat()]);
    const scale = measure.top ? {low: 0, high: measure.top} : scaleOf(extent, isLevel);
    const bottom = plot.height - (measure.stacks ? 0 : 3);
    const y = value =>
        bottom - (value - scale.low) / (scale.high - scale.low) * (bottom - PLOT_TOP);

    plot.box(plot.theme.line, 0, PLOT_TOP, plot.width, 1, 0.6);
    if (measure.stacks) plot.stack(steps, rows, y);
    bands.forEach((band, i) => plot.band(plot.theme.palette[rows[i].colour], steps, ...band, y));
    for (const row of measure.stacks ? [] : rows)
      plot[measure.isDotted ? 'dots' : 'line'](plot.theme.palette[row.colour], steps, row.values,
                                               y);
    plot.label(this.scaleText(scale.high), 4, PLOT_TOP - 3);
    if (scale.low) plot.label(measure.text(scale.low, shortText), 4, plot.height - 4);
  }

  paintStrips(plot) {
    const extent = extentOf(this.rows.map(row => row.values));
    const high = this.measure.top ?? Math.max(extent.high, -extent.low, 0);
    plot.heat(this.rows, this.stripsTop, this.stripHeight, high);
    this.rows.forEach((_, i) => plot.box(plot.theme.page, 0, this.stripTop(i) + this.barHeight,
                                         plot.width, this.stripHeight - this.barHeight));
    plot.label(`full colour is ${this.scaleText(high)}`, 4, PLOT_TOP - 3);
  }

  describe(time, strip, theme) {
    const {series} = this, {steps} = this.rows[0], index = steps.nearest(time);
    const rows = this.isSplit ? [this.rows[strip]] : this.rows;
    const isExact = !['hertz', 'average'].includes(series.about.display) && !this.lanes[0].readings;
    const text = value =>
        Number.isNaN(value) ? NOTHING : this.measure.text(value, isExact ? exactText : roundText);

    const lines =
        rows.filter(row => rows.length === 1 || row.values[index])
            .map(({values, colour, name}) =>
                     entry(text(values[index]), swatch(theme.palette[colour]), name || this.name));
    if (rows.length > 1 && this.measure.stacks)
      lines.push(entry(text(total(rows, row => row.values[index])), 'All'));
    const peak = peakAt(rows, index);
    if (this.hasPeaks && peak > 0) lines.push(entry(valueText(series, peak), 'Largest sample'));
    if (series.kind === 'timing' && peak > 0 && this.measureName !== 'longest')
      lines.push(entry(durationText(peak), 'Longest'));
    return {range: steps.rangeOf(index), lines};
  }
}
