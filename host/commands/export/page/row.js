// A row of the timeline: a label, and a canvas that may be divided into strips.

const STRIP_HEIGHT = 20;
const STRIPS_HEIGHT = 384;  // the most that strips take, unless there are more of them than pixels
const NAME_HEIGHT = 13;
const NARROW = matchMedia('(max-width: 700px)');  // as in the style sheet
const MAX_READOUT_MARKS = 5;

// A kind of row gives layOut(state), paint(plot), describe(time, strip, theme) and its `marks`.
class Row {
  constructor(name, subtitle, description) {
    const heading = element('h3', '', element('span', 'name cut', name));
    if (subtitle) heading.append(element('span', 'quiet cut', subtitle));
    heading.title = [name, subtitle, description].filter(Boolean).join('\n');
    this.name = name;
    this.label = element('div', 'label', heading);
    this.names = element('div', 'names');
    this.canvas = element('canvas');
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute('role', 'application');
    this.canvas.setAttribute('aria-label',
                             `${name}: the arrow keys read values, with Shift select`);
    this.plot = element('div', 'plot', this.canvas, this.names);
    this.node = element('div', 'row', this.label, this.plot);
  }

  // A strip is {name, cpu}; its `cpu` is undefined if it is not one CPU's.
  setStrips(strips, top = PLOT_TOP, most = STRIPS_HEIGHT) {
    const height = clamp(Math.floor(most / strips.length), 2, STRIP_HEIGHT);
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(NAME_HEIGHT / height)));
    // With no column for names, each goes above its strip, or over it if strips are many.
    const above = NARROW.matches && height === STRIP_HEIGHT ? NAME_HEIGHT + 1 : 0;
    Object.assign(this, {strips, stripsTop: top + above, stripHeight: height + above});
    this.barHeight = height - (height > 4 ? 1 : 0);
    this.drawnFor = null;
    this.plot.style.minHeight =
        strips.length ? `${top + strips.length * this.stripHeight + 4}px` : '';
    this.node.classList.toggle('has-strips', strips.length > 0);
    this.names.replaceChildren(...strips.flatMap((strip, i) => {
      if (i % every) return [];
      const name = cutText('span', strip.name);
      const down = above ? -above : Math.max(0, this.barHeight - NAME_HEIGHT) / 2;
      name.style.top = `${this.stripTop(i) + down}px`;
      return [name];
    }));
  }

  stripTop(index) {
    return this.stripsTop + index * this.stripHeight;
  }

  stripAt(y) {
    const index = Math.floor((y - this.stripsTop) / this.stripHeight);
    return Math.max(0, Math.min(index, this.strips.length - 1));
  }

  draw({view, theme}) {
    const key = [view.from, view.to, this.canvas.clientWidth, this.canvas.clientHeight].join();
    if (key === this.drawnFor || !this.canvas.clientWidth) return;
    this.drawnFor = key;

    const plot = new Plot(this.canvas, view, theme);
    plot.background();
    this.strips.forEach((_, i) =>
                            plot.box(theme.panel, 0, this.stripTop(i), plot.width, this.barHeight));
    this.paint(plot);
    for (const mark of this.marks.filter(mark => overlaps(mark, view))) {
      const strip = this.strips.findIndex(strip => strip.cpu === mark.cpu);
      if (strip >= 0) plot.marks([mark], this.stripTop(strip), this.barHeight, 0.4);
      else if (isOnCpu(mark, this.strips[0]?.cpu)) plot.marks([mark], 0, plot.height);
    }
  }

  // The read-out: `describe` gives the range that it speaks of, and its lines.
  readOut(time, strip, state) {
    this.draw(state);
    const {range, lines} = this.describe(time, strip, state.theme);
    const near =
        this.marks.filter(mark => overlaps(mark, range) && isOnCpu(mark, this.strips[strip]?.cpu));
    return [
      element('div', 'quiet', rangeText(range)),
      ...lines,
      ...near.slice(0, MAX_READOUT_MARKS).map(markLine),
    ];
  }

  // What a click there selects, if anything.
  rangeAt() {
    return null;
  }

  showSelection() {}
}

const markLine = mark => element('div', mark.isLoss ? 'loss' : 'coarse', mark.text);
const cpuStrip = cpu => ({name: `CPU ${cpu}`, cpu});
