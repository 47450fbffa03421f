// The page's state, and what the pointer and the keys do to it.

const MIN_VIEW_CELLS = 10;
const DRAG_PIXELS = 3;
const ZOOM_STEP = 2;

const state = {
  view: {...whole},
  selection: null,
  filter: '',
  isSplit: false,
  theme: readTheme(),
  charts: [],
  shownCounters: new Set(),
  threadOrder: null,
  threadRows: THREADS_PER_PAGE,
};
const axis = byId('axis');
let isDrawPending = false;

// Only charts in the window are drawn; scrolling draws the others.
function draw() {
  isDrawPending = false;
  const plot = new Plot(axis, state.view, state.theme);
  plot.axis();
  plot.selection(state.selection);
  for (const chart of state.charts) {
    const {top, bottom, width} = chart.canvas.getBoundingClientRect();
    if (width && bottom > -innerHeight / 2 && top < innerHeight * 1.5) chart.draw(state);
  }

  const step = stepWidth(state.view, plot.width);
  const isThinned = step === cpuGrid.width && step > capture.resolutionNs;
  byId('step').textContent =
      `Steps of ${durationText(step)}${isThinned ? ', the finest in this page' : ''}`;
  byId('step').title =
      isThinned ? 'For finer steps, export a shorter range with --from and --to' : '';
  byId('zoom-selection').disabled = !state.selection;
  byId('zoom-all').disabled = byId('zoom-out').disabled =
      state.view.from <= whole.from && state.view.to >= whole.to;
}

function requestDraw() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

function showFigures() {
  for (const chart of state.charts) chart.showFigure(state.selection);
  showTotals(state);
  showHistograms(state);
  showThreads(state);
}

function layOut() {
  for (const chart of state.charts) chart.layOut(state);
  state.shownCounters =
      new Set(state.charts.filter(chart => !chart.row.hidden).map(chart => chart.series.counter));
  showFigures();
  draw();
}

function setView(from, length) {
  const all = whole.to - whole.from;
  length = Math.min(Math.max(length, MIN_VIEW_CELLS * cpuGrid.width), all);
  from = clamp(from, whole.from, whole.to - length);
  state.view = {from, to: from + length};
  hideReadout();
  requestDraw();
}

const viewLength = () => state.view.to - state.view.from;
const pan = share => setView(state.view.from + share * viewLength(), viewLength());
const showRangeInView = range => range && setView(range.from, range.to - range.from);

// `fixed` is the time that stays where it is on the screen.
function zoom(factor, fixed = state.view.from + viewLength() / 2) {
  const length = Math.max(viewLength() / factor, MIN_VIEW_CELLS * cpuGrid.width);
  setView(fixed - (fixed - state.view.from) * length / viewLength(), length);
}

function select(range) {
  state.selection = range;
  showFigures();
  requestDraw();
}

function timeAt(clientX) {
  const {left, width} = axis.getBoundingClientRect();
  return state.view.from + clamp((clientX - left) / width, 0, 1) * viewLength();
}

function hideReadout() {
  byId('readout').hidden = byId('cursor').hidden = true;
}

function showReadout(event, lines) {
  const readout = byId('readout'), cursor = byId('cursor'), gap = 14;
  const charts = byId('charts').getBoundingClientRect();
  readout.hidden = cursor.hidden = false;
  readout.replaceChildren(...lines);
  Object.assign(cursor.style,
                {left: `${event.clientX}px`, top: `${charts.top}px`, height: `${charts.height}px`});

  readout.style.left = '0';
  const {offsetWidth: width, offsetHeight: height} = readout;
  const fitsRight = event.clientX + gap + width < document.documentElement.clientWidth;
  readout.style.left =
      `${Math.max(0, fitsRight ? event.clientX + gap : event.clientX - gap - width)}px`;
  readout.style.top = `${clamp(event.clientY + gap, 0, innerHeight - height - 4)}px`;
}

function dragSelection(start, event) {
  const [from, to] = [timeAt(start.clientX), timeAt(event.clientX)].sort((a, b) => a - b);
  const step = stepWidth(state.view, axis.clientWidth), range = snap({from, to}, step);
  state.selection = range.to > range.from ? range : null;
  showReadout(event, [`${rangeText(range, step)} (${durationText(range.to - range.from)})`]);
  requestDraw();
}

// Dragging a chart selects; dragging the axis, or with Shift or the middle button, pans.
function watchPointer(canvas, chart) {
  let drag = null;
  canvas.onpointerdown = event => {
    if (event.button > 1) return;
    event.preventDefault();
    document.activeElement.blur();
    canvas.setPointerCapture(event.pointerId);
    drag = {
      start: event,
      from: state.view.from,
      pans: !chart || event.shiftKey || event.button === 1
    };
  };
  canvas.onpointermove = event => {
    if (!drag) {
      if (chart?.rows)
        showReadout(event, chart.describe(timeAt(event.clientX), event.offsetY, state.theme));
      return;
    }
    const pixels = event.clientX - drag.start.clientX;
    drag.hasMoved ||= Math.abs(pixels) > DRAG_PIXELS;
    if (drag.pans) setView(drag.from - pixels / canvas.clientWidth * viewLength(), viewLength());
    else if (drag.hasMoved) dragSelection(drag.start, event);
  };
  canvas.onpointerup = canvas.onpointercancel = event => {
    const time = timeAt(event.clientX), {selection} = state;
    const isInside = selection && time >= selection.from && time <= selection.to;
    if (drag && !drag.pans) select(drag.hasMoved || isInside ? selection : null);
    drag = null;
  };
  canvas.onpointerleave = hideReadout;
  canvas.ondblclick = event =>
      state.selection ? showRangeInView(state.selection) : zoom(ZOOM_STEP, timeAt(event.clientX));
  canvas.addEventListener('wheel', event => onWheel(event, !chart), {passive: false});
}

// A plain wheel over a chart is left to scroll the page. A pinch arrives as Ctrl+wheel.
function onWheel(event, isOnAxis) {
  const unit = event.deltaMode ? 30 : 1;
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
  if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
    pan(sideways * unit / axis.clientWidth);
  else if (event.ctrlKey || event.metaKey || isOnAxis)
    zoom(2 ** (-event.deltaY * unit / 200), timeAt(event.clientX));
  else return;
  event.preventDefault();
}

const KEYS = new Map([
  [['+', '=', 'w'], () => zoom(ZOOM_STEP)],
  [['-', 's'], () => zoom(1 / ZOOM_STEP)],
  [['ArrowLeft', 'a'], () => pan(-0.2)],
  [['ArrowRight', 'd'], () => pan(0.2)],
  [['0'], () => showRangeInView(whole)],
  [['Enter'], () => showRangeInView(state.selection)],
  [['Escape'], () => select(null)],
].flatMap(([keys, action]) => keys.map(key => [key, action])));

function onKey(event) {
  const isForControl = event.target.matches('input[type=search], select') ||
      (event.key === 'Enter' && event.target.matches('button'));
  if (isForControl || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(event.key))
    return;
  event.preventDefault();
  KEYS.get(event.key)();
}

function showHeader() {
  const name = capture.source.split('/').filter(Boolean).pop() || capture.source;
  const [, host, release] = capture.uname.split(' ');
  const started = new Date(capture.startedNs / 1e6).toISOString().replace(/T(.{8}).*/, ' $1 UTC');
  document.title = `${name} \u2013 Gavial`;
  byId('title').textContent = name;
  byId('facts').textContent = [
    host,
    capture.target !== 'unknown' && capture.target,
    release && `Linux ${release}`,
    `${capture.cpus} CPU${capture.cpus === 1 ? '' : 's'}`,
    durationText(whole.to - whole.from),
    capture.startedNs && started,
  ].filter(Boolean).join(' \u00b7 ');

  const {isComplete, text} = capture.verdict;
  byId('verdict').textContent = isComplete ? 'Nothing lost' : 'Incomplete';
  byId('problems').textContent = text.trim();
  byId('problems').hidden = isComplete && !text.trim().includes('\n');
  for (const id of ['verdict', 'problems']) byId(id).classList.toggle('incomplete', !isComplete);

  const charted = new Set(allSeries.map(series => series.counter));
  const silent = capture.counters.filter(counter => !charted.has(counter));
  byId('silent').textContent = silent.length ? `No events: ${silent.join(', ')}`
      : charted.size ? ''
                     : 'There are no values in this range.';
}

function watchControls() {
  const change = update => event => {
    update(event);
    layOut();
  };
  byId('filter').oninput = change(event => state.filter = event.target.value.trim().toLowerCase());
  byId('split').onchange = change(event => state.isSplit = event.target.checked);
  byId('more-threads').onclick = change(() => state.threadRows *= 5);
  matchMedia('(prefers-color-scheme: dark)').onchange = change(() => state.theme = readTheme());
  byId('zoom-in').onclick = KEYS.get('+');
  byId('zoom-out').onclick = KEYS.get('-');
  byId('zoom-selection').onclick = KEYS.get('Enter');
  byId('zoom-all').onclick = KEYS.get('0');
  addEventListener('keydown', onKey);
  addEventListener('resize', requestDraw);
  addEventListener('scroll', () => {
    hideReadout();
    requestDraw();
  });
  watchPointer(axis, null);
  for (const chart of state.charts) watchPointer(chart.canvas, chart);
}

state.charts = listCounters().map(counter => new Chart(counter, requestDraw));
byId('charts').append(...state.charts.map(chart => chart.row));
showHeader();
watchControls();
layOut();
