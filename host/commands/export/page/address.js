// The page's address holds what the user chose, so that a reload or a link shows the same.

const ADDRESS_DELAY_MS = 100;  // browsers refuse an address that changes with every frame

// Seconds, as people would type them.
const writeRange = ({from, to}) => [from, to].map(ns => +(ns / 1e9).toFixed(9)).join();

function readRange(text) {
  const [from, to] =
      text.split(',').map(seconds => clamp(Math.round(seconds * 1e9), whole.from, whole.to));
  return to > from ? {from, to} : null;
}

const textField = name => ({name, read: text => text, write: text => text});

// read('') gives the default, and write() of that is left out.
const ADDRESS_FIELDS = {
  view: {
    name: 'view',
    read: text => readRange(text) ?? firstView,
    write: view => writeRange(view) === writeRange(firstView) ? '' : writeRange(view),
  },
  selection: {name: 'select', read: readRange, write: range => range && writeRange(range)},
  filter: {name: 'filter', read: text => new Filter(text), write: filter => filter.text},
  isSplit: {name: 'split', read: text => text === 'cpu', write: isSplit => isSplit && 'cpu'},
  measures: {
    name: 'draw',
    read: text => new Map(text.split(',').filter(Boolean).map(pair => pair.split(':'))),
    write: measures => [...measures].map(pair => pair.join(':')).join(),
  },
  processOrder: textField('processes'),
  openProcesses: {
    name: 'open',
    read: text => new Set(text.split(',').filter(Boolean)),
    write: keys => [...keys].join(),
  },
  threadOrder: textField('threads'),
  flameKind: textField('stacks'),
  flameSearch: textField('search'),
  flameTop: {name: 'frame', read: text => Number.parseInt(text) || ROOT, write: node => node},
};

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(
      Object.entries(ADDRESS_FIELDS)
          .map(([member, {name, read}]) => [member, read(fields.get(name) ?? '')]));
}

function writeAddress(state) {
  const encode = text => encodeURIComponent(text).replace(/%2C|%3A/g, decodeURIComponent);
  const fields = Object.entries(ADDRESS_FIELDS)
                     .map(([member, {name, write}]) => [name, write(state[member])])
                     .filter(([, text]) => text)
                     .map(([name, text]) => `${name}=${encode(text)}`);
  history.replaceState(null, '',
                       location.href.split('#')[0] + (fields.length ? '#' : '') + fields.join('&'));
}

// A change is written at once, and those that follow it closely are written together.
let addressTimer = null, isAddressStale = false;
function keepAddress(state) {
  isAddressStale = addressTimer !== null;
  if (isAddressStale) return;
  writeAddress(state);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    if (isAddressStale) keepAddress(state);
  }, ADDRESS_DELAY_MS);
}
