// Drawing on canvases. `view` is the stretch of time that the canvas's width shows.

const PLOT_TOP = 16;  // room above a plot for its scale and for spike marks
const SPIKE_FACTOR = 5;

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const get = name => style.getPropertyValue(`--${name}`).trim();
  const names = ['page', 'panel', 'line', 'text', 'quiet', 'accent', 'loss', 'coarse'];
  return {
    ...Object.fromEntries(names.map(name => [name, get(name)])),
    palette: get('palette').split(/\s+/)
  };
}

// Ticks fall on round seconds, minutes and hours.
function tickStep(view, width) {
  const least = (view.to - view.from) * 100 / width;
  const seconds =
      [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600].find(step => step * 1e9 >= least);
  if (least <= 5e9) return roundUp(least);
  return seconds ? seconds * 1e9 : roundUp(least / 3600e9) * 3600e9;
}

class Plot {
  constructor(canvas, view, theme) {
    const ratio = devicePixelRatio;
    Object.assign(this, {view, theme, width: canvas.clientWidth, height: canvas.clientHeight});
    canvas.width = Math.round(this.width * ratio);
    canvas.height = Math.round(this.height * ratio);
    this.pen = canvas.getContext('2d');
    this.pen.scale(ratio, ratio);
    this.pen.font = '11px system-ui, sans-serif';
  }

  x(time) {
    return Math.round((time - this.view.from) / (this.view.to - this.view.from) * this.width);
  }

  box(colour, x, y, width, height, alpha = 1) {
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  // At least a pixel wide, so that a moment still shows.
  stretch(colour, range, y, height, alpha) {
    const left = Math.max(-1, this.x(range.from)),
          right = Math.min(this.width + 1, this.x(range.to));
    if (right >= left) this.box(colour, left, y, Math.max(1, right - left), height, alpha);
  }

  step(colour, steps, index, y, height, alpha) {
    const from = steps.from + index * steps.width;
    this.stretch(colour, {from, to: Math.min(from + steps.width, whole.to)}, y, height, alpha);
  }

  label(text, x, y, align = 'left') {
    const width = this.pen.measureText(text).width;
    this.box(this.theme.page, (align === 'left' ? x : x - width) - 2, y - 10, width + 4, 13, 0.8);
    this.pen.textAlign = align;
    this.pen.fillStyle = this.theme.quiet;
    this.pen.fillText(text, x, y);
  }

  eachTick(visit) {
    const step = tickStep(this.view, this.width);
    for (let tick = Math.ceil(this.view.from / step); tick * step <= this.view.to; tick++)
      visit(tick * step, step);
  }

  background() {
    this.eachTick(time => this.box(this.theme.line, this.x(time), 0, 1, this.height, 0.6));
  }

  marks(y, height, alpha) {
    for (const mark of capture.marks)
      this.stretch(mark.isLoss ? this.theme.loss : this.theme.coarse, mark, y, height, alpha);
  }

  selection(range) {
    if (!range) return;
    this.stretch(this.theme.accent, range, 0, this.height, 0.12);
    for (const time of [range.from, range.to])
      this.box(this.theme.accent, this.x(time), 0, 1, this.height);
  }

  axis() {
    this.eachTick((time, step) => {
      const text = timeText(time, step), x = this.x(time);
      this.box(this.theme.quiet, x, this.height - 14, 1, 14, 0.5);
      if (x + this.pen.measureText(text).width + 4 < this.width)
        this.label(text, x + 4, this.height - 8);
    });
    this.marks(this.height - 4, 4, 1);
  }

  // Bars on top of each other, upward from zero or, for negative values, downward.
  stack(steps, layers, y) {
    const above = new Float64Array(steps.length), below = new Float64Array(steps.length);
    layers.forEach(({values, colour}) => values.forEach((value, i) => {
      if (!value) return;
      const ends = value > 0 ? above : below;
      const from = y(ends[i]), to = y(ends[i] += value);
      const height = Math.max(Math.abs(from - to), ends[i] === value ? 1 : 0);
      this.step(this.theme.palette[colour], steps, i, value > 0 ? from - height : from, height);
    }));
  }

  // A stepped line. A value that has no neighbours is a dash; NaN leaves a gap.
  line(colour, steps, values, y) {
    const pen = this.pen;
    pen.beginPath();
    values.forEach((value, i) => {
      if (Number.isNaN(value)) return;
      const from = steps.from + i * steps.width;
      pen[i && !Number.isNaN(values[i - 1]) ? 'lineTo' : 'moveTo'](this.x(from), y(value));
      pen.lineTo(this.x(Math.min(from + steps.width, whole.to)), y(value));
    });
    Object.assign(pen, {strokeStyle: colour, lineWidth: 1.5, lineJoin: 'round'});
    pen.stroke();
  }

  band(colour, steps, lows, highs, y) {
    lows.forEach((low, i) => {
      if (low !== highs[i] && !Number.isNaN(low))
        this.step(colour, steps, i, y(highs[i]), y(low) - y(highs[i]), 0.25);
    });
  }

  // The square root keeps ordinary activity visible beside a spike.
  heat(steps, values, top, height, high) {
    this.box(this.theme.panel, 0, top, this.width, height);
    values.forEach((value, i) => {
      const share = Math.sqrt(Math.abs(value) / high);
      if (value) this.step(this.theme.accent, steps, i, top, height, 0.08 + 0.92 * share);
    });
  }

  // A short burst adds little to a wide step, so steps whose largest sample stands out are marked.
  spikes(steps, peaks) {
    const sorted = peaks.filter(peak => peak > 0).sort();
    const marked = sorted.filter(peak => peak >= SPIKE_FACTOR * sorted[sorted.length >> 1]);
    if (!marked.length) return;
    const least = marked[Math.max(0, marked.length - Math.ceil(this.width / 100))];
    this.pen.fillStyle = this.theme.text;
    peaks.forEach((peak, i) => {
      if (!(peak >= least)) return;
      const x = this.x(steps.from + (i + 0.5) * steps.width);
      this.pen.fill(new Path2D(`M${x - 3.5} 5h7l-3.5 6z`));
    });
  }
}
