// What the pointer, fingers and keys do to the timeline.

const DRAG_PIXELS = 4;
const EDGE_PIXELS = 10;  // a drag that starts or ends this near an edge takes in the edge
const ZOOM_STEP = 2;
const CURSOR_SHARE = 1 / 100;

function timeAt(clientX, margin = 0) {
  const {left, right, width} = axis.getBoundingClientRect();
  if (clientX <= left + margin) return state.view.from;
  if (clientX >= right - margin) return state.view.to;
  return state.view.from + (clientX - left) / width * lengthOf(state.view);
}

function rangeBetween(a, b) {
  const range = snap({from: Math.min(a, b), to: Math.max(a, b)}, selectionStep());
  return range.to > range.from ? range : null;
}

function cursorAt(row, event) {
  const strip = row.stripAt(event.clientY - row.canvas.getBoundingClientRect().top);
  return {row, strip, time: timeAt(event.clientX), isHeld: event.pointerType === 'touch'};
}

// The pointers that are down, by id, and what they are doing.
const pointers = new Map();
let drag = null;

function pinchSpan() {
  const [a, b] = pointers.values();
  return {middle: (a.x + b.x) / 2, width: Math.max(20, Math.hypot(a.x - b.x, a.y - b.y))};
}

// Dragging a row selects; dragging the axis, or with Shift or the middle button, pans. Two fingers
// pan and zoom.
function onPointerDown(event, row) {
  if (event.button > 1 || event.target.closest('button, select, h3')) return;
  event.preventDefault();
  document.activeElement.blur();
  event.currentTarget.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, {x: event.clientX, y: event.clientY});
  if (pointers.size === 1) {
    const pans = !row || event.shiftKey || event.button === 1;
    const isOnPlot = event.target.matches('canvas');
    drag = {x: event.clientX, view: state.view, selection: state.selection, pans, isOnPlot};
  } else {
    abandonDrag();
    const span = pinchSpan();
    drag = {pinch: span, time: timeAt(span.middle), view: state.view, selection: state.selection};
  }
}

function abandonDrag() {
  if (drag) state.selection = drag.selection;
  drag = null;
  moveCursor(null);
}

function pinch() {
  const {middle, width} = pinchSpan(), box = axis.getBoundingClientRect();
  const length = allowedLength(lengthOf(drag.view) * drag.pinch.width / width);
  setView(drag.time - (middle - box.left) / box.width * length, length);
}

function onPointerMove(event, row) {
  if (!pointers.has(event.pointerId)) {
    if (event.pointerType !== 'touch')
      moveCursor(row && event.target === row.canvas ? cursorAt(row, event) : null);
    return;
  }
  pointers.set(event.pointerId, {x: event.clientX, y: event.clientY});
  if (!drag) return;
  if (drag.pinch) return pinch();

  const pixels = event.clientX - drag.x, length = lengthOf(state.view);
  drag.hasMoved ||= Math.abs(pixels) > DRAG_PIXELS;
  if (drag.pans) {
    setView(drag.view.from - pixels / axis.clientWidth * length, length);
  } else if (drag.hasMoved) {
    state.selection = rangeBetween(timeAt(drag.x, EDGE_PIXELS), timeAt(event.clientX, EDGE_PIXELS));
    moveCursor({...cursorAt(row, event), isSelecting: true});
  }
}

// A tap reads a value. A click selects what is there, or clears a selection that is elsewhere.
function onClick(event, row) {
  const cursor = cursorAt(row, event), {time, strip} = cursor, {selection} = state;
  const isInside = selection && time >= selection.from && time <= selection.to;
  const range = row.rangeAt(time, strip);
  if (event.pointerType !== 'touch' && (range || selection && !isInside)) select(range);
  moveCursor(cursor);
}

function onPointerUp(event, row) {
  if (!pointers.delete(event.pointerId) || !drag) return;
  const {pinch, pans, hasMoved, isOnPlot} = drag;
  drag = null;
  if (pinch || pans) return;
  if (hasMoved) {
    moveCursor(null);
    select(state.selection);
  } else if (isOnPlot) {
    onClick(event, row);
  }
}

// A plain wheel over a row is left to scroll the page. A touchpad's pinch arrives as Ctrl+wheel.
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

// All of `area` takes a drag, so that one can start to the left of the canvas.
function watchPointer(area, canvas, row) {
  area.onpointerdown = event => onPointerDown(event, row);
  area.onpointermove = event => onPointerMove(event, row);
  area.onpointerup = event => onPointerUp(event, row);
  area.onpointercancel = event => pointers.delete(event.pointerId) && abandonDrag();
  area.onpointerleave = () => state.cursor?.isHeld || moveCursor(null);
  area.ondblclick = event => {
    if (event.target.closest('button, select, h3')) return;
    if (state.selection) showInView(state.selection);
    else zoom(ZOOM_STEP, timeAt(event.clientX));
  };
  canvas.addEventListener('wheel', event => onWheel(event, !row), {passive: false});
}

// A row that has the focus has a cursor, which the keys move. With Shift they select.
function moveKeyCursor(row, time, isSelecting) {
  const {strip, anchor, time: before} = state.cursor, step = selectionStep();
  time = clamp(whole.from + Math.round((time - whole.from) / step) * step, whole.from, whole.to);
  const {from, to} = state.view;
  if (time < from || time > to) setView(time < from ? time : time - (to - from), to - from);
  const start = isSelecting ? anchor ?? before : undefined;
  if (isSelecting) select(rangeBetween(start, time));
  moveCursor({row, strip, time, anchor: start, isHeld: true, isSelecting});
}

function moveToStrip(row, direction) {
  const strip = state.cursor.strip + direction;
  if (strip >= 0 && strip < row.strips.length) return moveCursor({...state.cursor, strip});
  const shown = state.rows.filter(row => !row.node.hidden);
  const next = shown[shown.indexOf(row) + direction];
  next?.canvas.focus();
  if (next && direction < 0)
    moveCursor({...state.cursor, strip: Math.max(0, next.strips.length - 1)});
}

let keyTime = null;  // where the keys left the cursor, so that it stays put from row to row

function holdCursor(row) {
  const time = clamp(keyTime ?? state.selection?.from ?? 0, state.view.from, state.view.to);
  if (state.cursor?.row !== row || !state.cursor.isHeld)
    moveCursor({row, strip: 0, time, isHeld: true});
}

function onRowKey(event, row) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  holdCursor(row);
  const {time, strip} = state.cursor, step = selectionStep();
  const stride = Math.max(step, lengthOf(state.view) * CURSOR_SHARE);
  const moves = {
    'ArrowLeft': -stride,
    'ArrowRight': stride,
    'PageUp': -10 * stride,
    'PageDown': 10 * stride,
    ',': -step,
    '<': -step,
    '.': step,
    '>': step,
    'Home': -Infinity,
    'End': Infinity,
  };
  keyTime = time;
  if (Object.hasOwn(moves, event.key)) moveKeyCursor(row, time + moves[event.key], event.shiftKey);
  else if (event.key === 'ArrowUp') moveToStrip(row, -1);
  else if (event.key === 'ArrowDown') moveToStrip(row, 1);
  else if (event.key === ' ') select(row.rangeAt(time, strip) ?? rangeBetween(time, time + 1));
  else return;
  keyTime = state.cursor.time;
  event.preventDefault();
  event.stopPropagation();
}

function watchRow(row) {
  watchPointer(row.node, row.canvas, row);
  row.canvas.onfocus = () => holdCursor(row);
  row.canvas.onblur = () => moveCursor(null);
  row.canvas.onkeydown = event => onRowKey(event, row);
}

const zoomAtCursor = factor => zoom(factor, state.cursor?.isHeld ? state.cursor.time : undefined);

const KEYS = new Map([
  [['+', '=', 'w'], () => zoomAtCursor(ZOOM_STEP)],
  [['-', 's'], () => zoomAtCursor(1 / ZOOM_STEP)],
  [['ArrowLeft', 'a'], () => pan(-0.2)],
  [['ArrowRight', 'd'], () => pan(0.2)],
  [['0'], () => showInView(whole)],
  [['Enter'], () => showInView(state.selection)],
  [['Escape'], () => select(null)],
  [['/'], () => byId('filter').focus()],
  [['?'], () => byId('help-button').click()],
].flatMap(([keys, action]) => keys.map(key => [key, action])));

function onKey(event) {
  const isForControl = event.target.matches('input[type=search], select') ||
      (event.key === 'Enter' && event.target.matches('button'));
  if (isForControl || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(event.key))
    return;
  event.preventDefault();
  KEYS.get(event.key)();
}
