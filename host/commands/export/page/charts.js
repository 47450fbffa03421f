// A chart: one counter's row in the timeline.

const CHART_HEIGHT = 84;
const STRIP_HEIGHT = 20;
const SPLIT_HEIGHT = 320;  // the most that CPU strips take, unless there are more CPUs than pixels
const MIN_STEP_PIXELS = 1.5;

// A round multiple of the cell width that is wide enough to see.
function stepWidth(view, pixels) {
  const least = (view.to - view.from) * MIN_STEP_PIXELS / pixels, cell = cpuGrid.width;
  if (least <= cell) return cell;
  return roundUp(least) % cell ? Math.ceil(least / cell) * cell : roundUp(least);
}

// A measure turns steps into what is drawn: `value` of one step, its `text`, and the scale's note.
function amountMeasure(series) {
  const perSecond = series.about.display === 'hertz';
  return {
    stacks: true,
    value: (steps, i) => steps.sum[i] * series.scale * (perSecond ? 1e9 / steps.durationOf(i) : 1),
    text: (value, format) => format(value, series.units) + (perSecond ? '/s' : ''),
    note: steps => perSecond ? '' : ` per ${durationText(steps.width)}`,
  };
}

function levelMeasure(series) {
  const pick = (steps, i) => {
    if (series.about.display === 'minimum') return steps.min[i];
    return series.about.display === 'average' ? steps.sum[i] / steps.count[i] : steps.max[i];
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
  mean: {value: (steps, i) => steps.sum[i] / steps.count[i], text: durationText},
  longest: {value: (steps, i) => steps.count[i] ? steps.max[i] : NaN, text: durationText},
};

const runningMeasure = cpus => ({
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

function swatch(colour) {
  const node = element('span', 'swatch');
  node.style.background = colour;
  return node;
}

class Chart {
  constructor(counter, onChange) {
    Object.assign(this, counter);
    const {title, name, description} = this.series.about;
    this.title = [title, name].filter(Boolean).join(': ') || this.series.counter;
    this.spanMeasure = this.series.about.isLatency ? 'longest' : 'time';
    this.figure = element('span', 'figure cut');
    this.legend = element('div', 'legend');
    this.canvas = element('canvas');
    this.canvas.setAttribute('role', 'img');
    this.canvas.setAttribute('aria-label', this.title);

    const heading = cutText('h3', this.title);
    heading.title = [this.title, this.series.counter, description].filter(Boolean).join('\n');
    const summary = element('div', 'summary', this.figure);
    if (this.series.kind === 'timing') summary.append(this.measureChooser(onChange));
    this.row =
        element('div', 'row', element('div', 'label', heading, summary, this.legend), this.canvas);
    this.row.dataset.counter = this.series.counter;
  }

  measureChooser(onChange) {
    const select = element('select', '',
                           ...Object.keys(SPAN_MEASURES).map(name => element('option', '', name)));
    select.value = this.spanMeasure;
    select.setAttribute('aria-label', 'What to draw of the spans');
    select.onchange = () => {
      this.spanMeasure = select.value;
      onChange();
    };
    return select;
  }

  get measure() {
    if (this.series.id === RUNNING) return runningMeasure(this.isSplit ? 1 : capture.cpus);
    if (this.series.kind === 'timing') return SPAN_MEASURES[this.spanMeasure];
    return this.series.kind === 'level' ? levelMeasure(this.series) : amountMeasure(this.series);
  }

  matches(filter) {
    return [this.title, ...this.members.map(series => series.label)].some(
        text => text.toLowerCase().includes(filter));
  }

  layOut(state) {
    this.row.hidden = !this.matches(state.filter);
    this.isSplit = state.isSplit && this.series.perCpu;

    const named = this.isSplit || !this.series.group ? [] : this.layers;
    this.legend.replaceChildren(...named.map(
        layer => element('span', 'cut', swatch(state.theme.palette[layer.colour]), layer.name)));
    const strip = clamp(Math.floor(SPLIT_HEIGHT / this.cpus.length), 2, STRIP_HEIGHT);
    const height = this.isSplit ? PLOT_TOP + this.cpus.length * strip + 4 : CHART_HEIGHT;
    this.row.style.minHeight = `${height}px`;
  }

  // The one number beside the chart, and what it is.
  figureOver(range) {
    const {series} = this;
    const summary = summarise(series, this.lanes, range), {sum, count} = summary;
    if (series.kind === 'level') return [levelText(series, summary), 'mean'];
    if (series.about.isLatency) return [count ? durationText(sum / count) : NOTHING, 'mean'];
    if (series.id === RUNNING)
      return [roundText(100 * sum / (range.to - range.from) / capture.cpus, '%'), 'busy'];

    const isLong = !series.isTime && Math.abs(sum * series.scale) >= 1e9;
    return [isLong ? shortText(sum * series.scale, series.units) : valueText(series, sum), 'total'];
  }

  showFigure(selection) {
    const [figure, meaning] = this.figureOver(selection || whole);
    const note = element('span', 'quiet', meaning, selection ? ' in selection' : '');
    this.figure.replaceChildren(figure, ' ', note);
  }

  cpuLayer(cpu) {
    return {name: `CPU ${cpu}`, colour: 0, lanes: this.lanes.filter(lane => lane.member === cpu)};
  }

  // Sums lanes into steps, in a row for each layer or, when split, for each CPU.
  gather(view, width) {
    const {from} = snap(view, width), length = Math.ceil((view.to - from) / width);
    const {measure, series} = this;
    const layers = this.isSplit ? this.cpus.map(cpu => this.cpuLayer(cpu)) : this.layers;
    this.rows = layers.map(({name, colour, lanes}) => {
      const steps = new Steps(from, width, length);
      for (const lane of lanes) {
        if (series.isPolled) steps.spreadAmounts(lane);
        else steps.add(series, lane);
      }
      return {name, colour, steps, values: steps.sum.map((_, i) => measure.value(steps, i))};
    });
  }

  draw(state) {
    const plot = new Plot(this.canvas, state.view, state.theme);
    const width = stepWidth(state.view, plot.width);
    const key = [state.view.from, state.view.to, width, this.isSplit, this.spanMeasure].join();
    if (key !== this.gatheredFor) this.gather(state.view, width);
    this.gatheredFor = key;

    plot.background();
    if (this.isSplit) this.drawStrips(plot);
    else this.drawLayers(plot);
    if (this.hasPeaks)
      plot.spikes(this.rows[0].steps, this.rows[0].values.map((_, i) => peakAt(this.rows, i)));
    plot.marks(0, plot.height, 0.16);
    plot.selection(state.selection);
  }

  get hasPeaks() {
    return this.series.kind === 'amount' && this.series.id !== RUNNING && !this.series.isPolled &&
        this.rows[0].steps.width > capture.resolutionNs;
  }

  scaleText(value) {
    return this.measure.text(value, shortText) + (this.measure.note?.(this.rows[0].steps) ?? '');
  }

  // The least and greatest level of each step, which a line alone would hide.
  bandOf({steps}) {
    return [steps.min, steps.max].map(
        edge => edge.map((value, i) => steps.count[i] ? value * this.series.scale : NaN));
  }

  drawLayers(plot) {
    const {measure, rows} = this, {steps} = rows[0], values = rows.map(row => row.values);
    const isLevel = this.series.kind === 'level';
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
    if (!measure.stacks)
      rows.forEach(row => plot.line(plot.theme.palette[row.colour], steps, row.values, y));
    plot.label(this.scaleText(scale.high), 4, PLOT_TOP - 3);
    if (scale.low) plot.label(measure.text(scale.low, shortText), 4, plot.height - 4);
  }

  drawStrips(plot) {
    const extent = extentOf(this.rows.map(row => row.values));
    const high = this.measure.top ?? Math.max(extent.high, -extent.low, 0);
    this.stripHeight = Math.floor((plot.height - PLOT_TOP - 3) / this.rows.length);
    const height = this.stripHeight, labelEvery = 2 ** Math.ceil(Math.log2(14 / height));
    this.rows.forEach((row, i) => plot.heat(row.steps, row.values, PLOT_TOP + i * height,
                                            height - (height > 4 ? 1 : 0), high));
    this.rows.forEach((row, i) => {
      if (i % Math.max(1, labelEvery) === 0) plot.label(row.name, 4, PLOT_TOP + i * height + 12);
    });
    plot.label(`full colour is ${this.scaleText(high)}`, 4, PLOT_TOP - 3);
  }

  // The lines of the cursor's read-out.
  describe(time, y, theme) {
    const {steps} = this.rows[0], index = clamp(steps.indexOf(time), 0, steps.length - 1);
    const from = steps.from + index * steps.width, range = {from, to: from + steps.width};
    const strip = clamp(Math.floor((y - PLOT_TOP) / this.stripHeight), 0, this.rows.length - 1);
    const rows = this.isSplit ? [this.rows[strip]] : this.rows;

    const isExact = this.series.about.display !== 'hertz' &&
        this.series.about.display !== 'average' && !this.series.isPolled;
    const text = value =>
        Number.isNaN(value) ? NOTHING : this.measure.text(value, isExact ? exactText : roundText);
    const entry = (value, ...name) =>
        element('div', 'entry', element('span', 'cut', ...name), element('span', '', value));
    const lines =
        rows.filter(row => rows.length === 1 || row.values[index])
            .map(({values, colour, name}) =>
                     entry(text(values[index]), swatch(theme.palette[colour]), name || this.title));
    if (rows.length > 1 && this.measure.stacks)
      lines.push(entry(text(rows.reduce((sum, row) => sum + row.values[index], 0)), 'All'));
    if (this.hasPeaks && peakAt(rows, index) > 0)
      lines.push(entry(valueText(this.series, peakAt(rows, index)), 'Largest sample'));

    const marks =
        capture.marks.filter(mark => mark.from < range.to && mark.to >= range.from).slice(0, 5);
    return [
      element('div', 'quiet', rangeText(range, steps.width)),
      ...lines,
      ...marks.map(mark => element('div', mark.isLoss ? 'loss' : 'coarse', mark.text)),
    ];
  }
}
