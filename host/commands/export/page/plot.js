// Drawing on canvases. `view` is the stretch of time that the canvas's width shows.

const PLOT_TOP = 16;  // room above a plot for its scale and for spike marks
const SPIKE_FACTOR = 5;
const MIN_STEP_PIXELS = 1.5;

// A round multiple of a cell's width that is wide enough to see.
function stepWidth(view, pixels, cell) {
  const least = lengthOf(view) * MIN_STEP_PIXELS / pixels;
  if (least <= cell) return cell;
  return roundUp(least) % cell ? Math.ceil(least / cell) * cell : roundUp(least);
}

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const get = name => style.getPropertyValue(`--${name}`).trim();
  const names = ['page', 'panel', 'line', 'text', 'quiet', 'accent', 'loss', 'coarse', 'ink'];
  return {
    ...Object.fromEntries(names.map(name => [name, get(name)])),
    palette: get('palette').split(/\s+/),
    tints: get('tints').split(/\s+/),
  };
}

// A colour of six hexadecimal digits, as ImageData has it.
function pixelOf(colour) {
  const bytes = [...colour.match(/\w\w/g).map(digits => parseInt(digits, 16)), 255];
  return new Uint32Array(Uint8Array.from(bytes).buffer)[0];
}

// Ticks fall on round seconds, minutes and hours.
function tickStep(view, width) {
  const least = lengthOf(view) * 90 / width;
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
    return Math.round((time - this.view.from) / lengthOf(this.view) * this.width);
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
    this.stretch(colour, steps.rangeOf(index), y, height, alpha);
  }

  // Writes a name inside a stretch, if enough of it fits.
  caption(text, range, y, height) {
    const left = Math.max(0, this.x(range.from)) + 3;
    const letters = Math.floor((Math.min(this.width, this.x(range.to)) - left) / 6.5);
    if (height < 12 || letters < Math.min(4, text.length)) return;
    Object.assign(this.pen, {textAlign: 'left', fillStyle: this.theme.ink});
    this.pen.fillText(text.length > letters ? `${text.slice(0, letters - 1)}\u2026` : text, left,
                      y + height / 2 + 4, letters * 6.5);
  }

  label(text, x, y, align = 'left', colour = this.theme.quiet) {
    const width = this.pen.measureText(text).width;
    this.box(this.theme.page, (align === 'left' ? x : x - width) - 2, y - 10, width + 4, 13, 0.8);
    this.pen.textAlign = align;
    this.pen.fillStyle = colour;
    this.pen.fillText(text, x, y);
  }

  // As many names, each with its colour, as fit above the strips.
  legend(entries) {
    let x = 4;
    for (const [name, colour] of entries) {
      const width = 12 + this.pen.measureText(name).width;
      if (x + width > this.width) return;
      this.box(colour, x, 12, 8, 8);
      this.label(name, x + 12, 20);
      x += width + 12;
    }
  }

  eachTick(visit) {
    const step = tickStep(this.view, this.width);
    for (let tick = Math.ceil(this.view.from / step); tick * step <= this.view.to; tick++)
      visit(tick * step, step);
  }

  background() {
    this.eachTick(time => this.box(this.theme.line, this.x(time), 0, 1, this.height, 0.6));
  }

  marks(list, y, height, alpha = 0.18) {
    for (const mark of list)
      this.stretch(mark.isLoss ? this.theme.loss : this.theme.coarse, mark, y, height, alpha);
  }

  axis() {
    this.eachTick((time, step) => {
      const text = timeText(time, step), x = this.x(time);
      this.box(this.theme.quiet, x, this.height - 14, 1, 14, 0.5);
      if (x + this.pen.measureText(text).width + 4 < this.width)
        this.label(text, x + 4, this.height - 8);
    });
    this.marks(marks, this.height - 4, 4, 1);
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

  // Values that stand alone, such as the longest span of each step: a dot on a stem.
  dots(colour, steps, values, y) {
    values.forEach((value, i) => {
      if (Number.isNaN(value)) return;
      const {from, to} = steps.rangeOf(i), left = this.x(from), width = this.x(to) - left;
      const size = Math.max(4, width);
      this.box(colour, left, y(value), Math.max(1, width), this.height, 0.22);
      this.box(colour, left - (size - width >> 1), y(value) - 2, size, 4);
    });
  }

  // Stretches an image over a box. Many CPUs have too many shapes for each to be drawn by itself.
  image(image, x, y, width, height) {
    const source = Object.assign(element('canvas'), {width: image.width, height: image.height});
    source.getContext('2d').putImageData(image, 0, 0);
    this.pen.imageSmoothingEnabled = false;
    this.pen.drawImage(source, x, y, width, height);
  }

  // The square root keeps ordinary activity visible beside a spike.
  heat(rows, top, height, high) {
    const {steps} = rows[0], image = new ImageData(steps.length, rows.length);
    new Uint32Array(image.data.buffer).fill(pixelOf(this.theme.accent));
    rows.forEach(({values}, row) => values.forEach((value, i) => {
      const alpha = value ? 20 + 235 * Math.sqrt(Math.abs(value) / high) : 0;
      image.data[4 * (row * steps.length + i) + 3] = alpha;
    }));
    const left = this.x(steps.from);
    this.image(image, left, top, this.x(steps.to) - left, rows.length * height);
  }

  // Like stretch(), for very many. `paint` gets a function that takes a pixel in place of a colour.
  stretches(paint) {
    const image = new ImageData(this.width, this.height),
          pixels = new Uint32Array(image.data.buffer);
    paint((pixel, range, y, height) => {
      const left = Math.max(0, this.x(range.from));
      const right = Math.min(this.width, Math.max(this.x(range.to), this.x(range.from) + 1));
      for (let row = y; row < y + height; row++)
        for (let x = left; x < right; x++) pixels[row * this.width + x] = pixel;
    });
    this.image(image, 0, 0, this.width, this.height);
  }

  pointer(x) {
    this.pen.fillStyle = this.theme.text;
    this.pen.fill(new Path2D(`M${x - 4.5} 4h9l-4.5 8z`));
  }

  // A pointer with words, on the side that has the room.
  flag(time, text) {
    const x = this.x(time), isLeft = x > this.width - 130;
    this.label(text, x + (isLeft ? -9 : 9), PLOT_TOP - 3, isLeft ? 'right' : 'left',
               this.theme.text);
    this.pointer(x);
  }

  // A short burst adds little to a wide step, so steps whose largest sample stands out are marked.
  spikes(steps, peaks) {
    const sorted = peaks.filter(peak => peak > 0).sort();
    const marked = sorted.filter(peak => peak >= SPIKE_FACTOR * sorted[sorted.length >> 1]);
    if (!marked.length) return;
    const least = marked[Math.max(0, marked.length - Math.ceil(this.width / 100))];
    peaks.forEach((peak, i) => {
      if (peak >= least) this.pointer(this.x(steps.from + (i + 0.5) * steps.width));
    });
  }
}
