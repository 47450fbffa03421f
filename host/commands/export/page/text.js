// Numbers and elements. A capture's text enters the page only as text nodes and attribute values.
'use strict';

const NOTHING = '\u2013';
const ABOUT = '\u2248 ';

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const byId = id => document.getElementById(id);
const total = (items, valueOf) => items.reduce((sum, item) => sum + valueOf(item), 0);
const once = make => {
  let made;
  return () => made ??= make();
};

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Text that may be too long for its place; the whole of it is in the tooltip.
function cutText(tag, text, className = '') {
  const node = element(tag, `cut ${className}`, text);
  node.title = text;
  return node;
}

function button(className, onClick, ...children) {
  const node = element('button', className, ...children);
  node.onclick = onClick;
  return node;
}

function swatch(colour) {
  const node = element('span', 'swatch');
  node.style.background = colour;
  return node;
}

// A line of the read-out.
const entry = (value, ...name) =>
    element('div', 'entry', element('span', 'cut', ...name), element('span', '', value));

const EXACT = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 15});
const WHOLE = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});
const THREE_DIGITS = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 3});
const FOUR_DIGITS = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 4});
const PREFIXES = ['', 'k', 'M', 'G', 'T', 'P', 'E'];
const TAKES_PREFIX = new Set(['B', 'Hz', 'V', 'A', 'W', 'J']);
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, '\u00b5s'], [1, 'ns']];

const withUnits = (digits, units) =>
    !units || units === '%' ? digits + units : `${digits} ${units}`;

// Every digit of a BigInt or a whole number; "about" where a double no longer has them all.
function exactText(value, units = '') {
  if (typeof value === 'bigint' || Number.isSafeInteger(value))
    return withUnits(WHOLE.format(value), units);
  const sign = Math.abs(value) > Number.MAX_SAFE_INTEGER ? ABOUT : '';
  return sign + withUnits(EXACT.format(value), units);
}

function roundText(value, units = '') {
  return withUnits((Math.abs(value) >= 100 ? WHOLE : THREE_DIGITS).format(value), units);
}

const fineText = (value, units) =>
    withUnits((Math.abs(value) >= 1000 ? WHOLE : FOUR_DIGITS).format(value), units);
const percentText = (part, all) => roundText(100 * part / all, '%');
const countText = (count, noun) => `${exactText(count)} ${noun}${count === 1 ? '' : 's'}`;

function shortText(value, units = '') {
  let power = 0;
  for (; Math.abs(value) >= 999.5 && power < PREFIXES.length - 1; power++) value /= 1000;
  const digits = THREE_DIGITS.format(value);
  return TAKES_PREFIX.has(units) ? `${digits} ${PREFIXES[power]}${units}`
                                 : withUnits(digits + PREFIXES[power], units);
}

function durationText(ns) {
  if (!ns) return '0';
  if (ns < 0) return `-${durationText(-ns)}`;
  if (ns >= 600e9) return roundText(ns / 60e9, 'min');
  const [size, name] = TIME_UNITS.find(unit => ns >= unit[0] * 0.9995) || TIME_UNITS[3];
  return roundText(ns / size, name);
}

// A time in the capture, with as many decimals as tell times `step` apart.
function timeText(ns, step) {
  const decimals = clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9);
  const [whole, fraction] = (ns / 1e9).toFixed(decimals).split('.');
  const rest = fraction ? `.${fraction}` : '';
  if (whole < 60) return `${whole}${rest} s`;

  const two = number => String(Math.floor(number) % 60).padStart(2, '0');
  const minutes =
      whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two(whole / 60)}`;
  return `${minutes}:${two(whole)}${rest}`;
}

function rangeText({from, to}) {
  let step = 1e9;
  while (step > 1 && step > (to - from) / 500 && (from % step || to % step)) step /= 10;
  return `${timeText(from, step)} to ${timeText(to, step)}`;
}

const rangeAndLengthText = range => `${rangeText(range)} (${durationText(range.to - range.from)})`;

// The least of 1, 2, 5, 10, 20 and so on that reaches `least`.
function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least * (1 - 1e-12));
}
