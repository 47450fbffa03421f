// The page's state, and how a change of it reaches the screen.

const MIN_VIEW_CELLS = 10;
const MOMENT_MARGIN = 2;  // the view around a moment, in its own lengths on each side

// The members of ADDRESS_FIELDS join these.
const state = {
  theme: readTheme(),
  rows: [],
  cursor: null,
  rowLimits: new Map()
};
const axis = byId('axis');
let isDrawPending = false;

const finestCell = Math.min(
    cpuGrid.width, ...[runSlices, phaseSlices, waitSlices].map(set => set.lanes.length ? set.grain : Infinity));

// A selection keeps to the counters' cells, unless the view is so near that those are wide.
function selectionStep() {
  const step = stepWidth(state.view, axis.clientWidth, cpuGrid.width);
  const isWide = step * 50 > lengthOf(state.view);
  return isWide ? stepWidth(state.view, axis.clientWidth, finestCell) : step;
}

const percentInView = time => `${100 * (time - state.view.from) / lengthOf(state.view)}%`;

function drawSelection() {
  const {selection, view} = state, node = byId('selection');
  node.hidden = !selection || !overlaps(selection, view);
  byId('zoom-selection').disabled = byId('clear').disabled = !selection;
  if (node.hidden) return;
  node.style.left = percentInView(Math.max(selection.from, view.from));
  node.style.right = `calc(100% - ${percentInView(Math.min(selection.to, view.to))})`;
}

function drawCursor() {
  const {cursor, selection, view} = state, readout = byId('readout'), gap = 14;
  readout.hidden = byId('cursor').hidden =
      !cursor || cursor.row.node.hidden || cursor.time < view.from || cursor.time > view.to;
  if (readout.hidden) return;

  const {row, time} = cursor, strip = clamp(row.strips.length - 1, 0, cursor.strip);
  readout.replaceChildren(...cursor.isSelecting && selection
                              ? [rangeAndLengthText(selection)]
                              : row.readOut(Math.min(time, whole.to - 1), strip, state));
  byId('cursor').style.left = percentInView(time);

  readout.style.left = '0';
  const box = row.canvas.getBoundingClientRect(),
        {offsetWidth: width, offsetHeight: height} = readout;
  const x = box.left + box.width * (time - view.from) / lengthOf(view);
  const y = box.top + (row.strips.length ? row.stripTop(strip + 1) + 6 : box.height / 2);
  const fitsRight = x + gap + width < document.documentElement.clientWidth;
  readout.style.left = `${Math.max(0, fitsRight ? x + gap : x - gap - width)}px`;
  readout.style.top = `${clamp(y, 0, innerHeight - height - 4)}px`;
  readout.hidden = y < 0 || y > innerHeight + box.height;
}

// Only rows in the window are drawn; scrolling draws the others.
function draw() {
  isDrawPending = false;
  const near = state.rows.filter(row => {
    const {top, bottom, width} = row.canvas.getBoundingClientRect();
    return width && bottom > -100 && top < innerHeight + 100;
  });
  new Plot(axis, state.view, state.theme).axis();
  for (const row of near) row.draw(state);
  drawSelection();
  drawTriggers(state.view);
  drawCursor();

  const step = stepWidth(state.view, axis.clientWidth, cpuGrid.width);
  const isThinned = step === cpuGrid.width && step > capture.resolutionNs;
  byId('step').textContent =
      `Steps of ${durationText(step)}${isThinned ? ', the finest in this page' : ''}`;
  byId('step').title =
      isThinned ? 'For finer steps, export a shorter range with --from and --to' : '';
  byId('zoom-all').disabled = byId('zoom-out').disabled = covers(state.view, whole);
}

function requestDraw() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

const fitTables = () => document.querySelectorAll('main table').forEach(fitTable);

function showSections() {
  for (const show
           of [showWaits, showProcesses, showFlame, showPhases, showTotals, showHistograms, showThreads])
    show(state);
  fitTables();
}

function showSelection() {
  for (const row of state.rows)
    if (!row.node.hidden) row.showSelection(state);
  showSections();
}

// The controls follow the state, whatever a browser has restored in them.
function layOut() {
  for (const [id, text] of [['filter', state.filter.text], ['flame-search', state.flameSearch]])
    if (byId(id).value !== text) byId(id).value = text;
  byId('split').checked = state.isSplit;
  for (const row of state.rows) row.layOut(state);
  showSelection();

  const charted = new Set(allSeries.map(series => series.counter));
  const silent = capture.counters.filter(name => !charted.has(name) && state.filter.matches(name));
  const isBlank = state.rows.every(row => row.node.hidden) &&
      [...document.querySelectorAll('section[id]')].every(section => section.hidden);
  byId('left-out').hidden = !capture.hasMoreOwnCounters;
  byId('silent').textContent = silent.length ? `No events: ${silent.join(', ')}`
      : !isBlank             ? ''
      : state.filter.isEmpty ? 'There are no values in this range.'
                             : `No match for \u201c${state.filter.text.trim()}\u201d.`;
}

// Changes the state, and calls `show` for what that outdates. A control that is made anew has a
// key, by which it keeps the focus.
function change(update, show = layOut) {
  const {key} = document.activeElement.dataset;
  update(state);
  show(state);
  if (key) {
    const same =
        [...document.querySelectorAll('[data-key]')].find(node => node.dataset.key === key);
    (same ?? byId('flame').firstChild)?.focus({preventScroll: true});
  }
  requestDraw();
  keepAddress(state);
}

const allowedLength = length =>
    Math.min(Math.max(length, MIN_VIEW_CELLS * finestCell), lengthOf(whole));

function viewOf(from, length) {
  const allowed = allowedLength(length);
  from = clamp(from - (allowed - length) / 2, whole.from, whole.to - allowed);
  return {from, to: from + allowed};
}

function setView(from, length) {
  if (!state.cursor?.isHeld) state.cursor = null;
  change(state => state.view = viewOf(from, length), requestDraw);
}

const showInView = range => range && setView(range.from, lengthOf(range));
const pan = share => setView(state.view.from + share * lengthOf(state.view), lengthOf(state.view));
const select = range => change(state => state.selection = range, showSelection);

// `fixed` is the time that stays where it is on the screen.
function zoom(factor, fixed = (state.view.from + state.view.to) / 2) {
  const before = lengthOf(state.view), length = allowedLength(before / factor);
  setView(fixed - (fixed - state.view.from) * length / before, length);
}

// A cursor is {row, strip, time}. One that keys or a finger put there `isHeld`.
function moveCursor(cursor) {
  state.cursor = cursor;
  requestDraw();
}

// Selects a range, brings it and `row` into view, and reads out one of its strips at `time`.
function goToMoment(range, row, {time = range.from, strip = 0} = {}) {
  const margin = MOMENT_MARGIN * lengthOf(range);
  select(range);
  showInView({from: range.from - margin, to: range.to + margin});
  row.node.scrollIntoView({block: 'center'});
  row.canvas.focus({preventScroll: true});
  moveCursor({row, strip: Math.max(0, strip), time, isHeld: true});
}

function followAddress() {
  Object.assign(state, readAddress(), {cursor: null});
  state.view = viewOf(state.view.from, lengthOf(state.view));
  layOut();
  draw();
}

function partText() {
  const isCut = capture.from > 0 || capture.to < capture.durationNs;
  const time = `${rangeText({from: capture.from, to: Math.max(capture.from, capture.to)})} of ${
      durationText(capture.durationNs)}`;
  return [isCut && time, capture.narrowedTo].filter(Boolean).join(', ');
}

function showHeader() {
  const name = capture.source.split('/').filter(Boolean).pop() || capture.source;
  const [, host, release] = capture.uname.split(' ');
  const started = new Date(capture.startedNs / 1e6).toISOString().replace(/T(.{8}).*/, ' $1 UTC');
  document.title = `${name}${partText() && ' (part)'} \u2013 Gavial`;
  byId('title').textContent = name;
  byId('facts').textContent = [
    host,
    capture.target !== 'unknown' && capture.target,
    release && `Linux ${release}`,
    countText(capture.cpus, 'CPU'),
    durationText(lengthOf(whole)),
    capture.startedNs && started,
  ].filter(Boolean).join(' \u00b7 ');
  byId('part').textContent = `Part of the capture: ${partText()}`;
  byId('part').hidden = !partText();

  const {isComplete, text} = capture.verdict;
  byId('verdict').textContent = isComplete ? 'Nothing lost' : 'Incomplete';
  byId('problems').textContent = text.trim();
  byId('problems').hidden = isComplete && !text.trim().includes('\n');
  for (const id of ['verdict', 'problems']) byId(id).classList.toggle('incomplete', !isComplete);
}

function watchControls() {
  byId('filter').oninput = ({target}) => change(state => state.filter = new Filter(target.value));
  byId('split').onchange = ({target}) => change(state => state.isSplit = target.checked);
  for (const table of ['waits', 'processes', 'phases', 'threads'])
    byId(`more-${table}`).onclick = () =>
        change(state => state.rowLimits.set(table, 5 * rowLimit(state, table)), showSections);
  const keyOf = {
    'zoom-in': '+',
    'zoom-out': '-',
    'zoom-selection': 'Enter',
    'zoom-all': '0',
    'clear': 'Escape',
  };
  for (const [id, key] of Object.entries(keyOf)) byId(id).onclick = KEYS.get(key);
  byId('help-button').onclick = ({target}) =>
      target.setAttribute('aria-expanded', !byId('help').toggleAttribute('hidden'));
  matchMedia('(prefers-color-scheme: dark)').onchange = () =>
      change(state => state.theme = readTheme());
  NARROW.onchange = () => change(state => state.cursor = null);

  addEventListener('keydown', onKey);
  addEventListener('hashchange', followAddress);
  addEventListener('pageshow', event => event.persisted && followAddress());
  addEventListener('pointerdown', event => event.target.closest('.row') || moveCursor(null));
  addEventListener('scroll', () => moveCursor(state.cursor?.isHeld ? state.cursor : null));
  addEventListener('resize', () => {
    fitTables();
    drawFlame(state);
    requestDraw();
  });
  watchPointer(axis, axis, null);
  state.rows.forEach(watchRow);
  watchFlame();
}

function makeRows() {
  const colours = new Map(), charts = listCounters().map(members => new Chart(members, colours));
  const first = charts.splice(0, charts[0]?.series.id === RUNNING ? 1 : 0);
  return [...first, new WaitRow(), new RunRow(), new ThreadRow(), new PhaseRow(), ...charts];
}

state.rows = makeRows();
byId('charts').append(...state.rows.map(row => row.node));
showHeader();
showTriggers();
watchControls();
followAddress();
