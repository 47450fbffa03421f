// The flame graph: where the selected range's time went, by call stack, with callers above.

const FRAME_HEIGHT = 18;
const MIN_FRAME_PIXELS = 2;
const MIN_CAPTION_PIXELS = 24;
const ROOT = 0;
const FOLDED_NOTE = 'To keep the page small, the rarest stacks are folded into "(rare stacks)". ' +
    'An export of a part has more of them.';
const NO_SAMPLES_NOTE = 'There are no PC samples here; record with -r normal to have them.';
const NO_CALLERS_NOTES = {
  on: 'The samples have no callers; record with -u yes to have them.',
  off: 'This is blocked time by thread and state; record with -Y yes to have the stacks.',
};
const FRAME_KINDS = ['thread', 'user', 'kernel', 'note'];

// A tree of stacks, in which a node comes after its parent. The first level is threads' names.
class Stacks {
  constructor(id) {
    Object.assign(this, readJson(`${id}-stacks`), {grid: readGrid(`${id}-cells`)});
    this.children = once(() => {
      const nodes = [...this.parents.keys()].slice(1);
      const groups = groupBy(nodes, node => this.parents[node]);
      for (const group of groups.values())
        group.sort((a, b) => this.nameOf(a) < this.nameOf(b) ? -1 : 1);
      return groups;
    });
  }

  get isEmpty() {
    return !this.grid.lanes.length;
  }

  nameOf(node) {
    return this.names[this.frames[node]];
  }

  // Each node's time with and without its callees.
  weigh(range, hasName) {
    const {parents} = this, self = new Float64Array(parents.length), isKept = [true];
    for (let node = 1; node < parents.length; node++)
      isKept[node] = parents[node] === ROOT ? hasName(this.nameOf(node)) : isKept[parents[node]];
    for (const lane of this.grid.lanes)
      if (isKept[lane.member]) self[lane.member] = sumOver(lane, range);
    const all = self.slice();
    for (let node = parents.length - 1; node > ROOT; node--) all[parents[node]] += all[node];
    Object.assign(this, {self, all});
  }

  // The time under `top` of stacks that have a match there. Recursion counts once.
  matchedTime(top, isMatch) {
    let ns = 0;
    for (const left = [top]; left.length;) {
      const node = left.pop();
      if (node !== ROOT && isMatch(node)) ns += this.all[node];
      else
        for (const child of this.children().get(node) ?? []) left.push(child);
    }
    return ns;
  }
}

const stacksOf = {
  on: new Stacks('on'),
  off: new Stacks('off')
};

function shownStacks({flameKind}) {
  const kinds = [flameKind, 'on', 'off'].filter(kind => Object.hasOwn(stacksOf, kind));
  return kinds.find(kind => !stacksOf[kind].isEmpty) ?? 'on';
}

function frameText(stacks, node) {
  const {all, self} = stacks, own = self[node] ? `; ${durationText(self[node])} in itself` : '';
  return `${durationText(all[node])}, ${percentText(all[node], all[ROOT])}${own}`;
}

function showFrameDetail(node) {
  const stacks = stacksOf[shownStacks(state)];
  byId('frame-detail')
      .replaceChildren(element('span', 'cut name', stacks.nameOf(node)),
                       element('span', 'quiet', frameText(stacks, node)));
}

// A box for each frame that is wide enough to see: `top` and its callers have the full width.
function frameBoxes(stacks, top, isMatch) {
  const least = stacks.all[top] * MIN_FRAME_PIXELS / byId('flame').clientWidth, boxes = [];
  const add = (node, depth, left, ns) => {
    const isWide = ns >= least * MIN_CAPTION_PIXELS / MIN_FRAME_PIXELS;
    const kind = FRAME_KINDS[stacks.kinds[stacks.frames[node]]];
    const box = element('button', `frame ${kind}`, isWide ? stacks.nameOf(node) : '');
    box.classList.toggle('match', isMatch(node));
    box.style.cssText = `top:${depth * FRAME_HEIGHT}px;left:${100 * left / stacks.all[top]}%;` +
        `width:${100 * ns / stacks.all[top]}%;--shade:${stacks.frames[node] * 7 % 5}`;
    box.tabIndex = node === top ? 0 : -1;
    box.dataset.key = `frame ${node}`;
    boxes.push(Object.assign(box, {node, depth, left}));
    return box;
  };

  const callers = [];
  for (let node = top; node !== ROOT;) callers.unshift(node = stacks.parents[node]);
  callers.forEach((node, depth) => add(node, depth, 0, stacks.all[top]).classList.add('caller'));
  const descend = (node, depth, left) => {
    add(node, depth, left, stacks.all[node]);
    for (const child of stacks.children().get(node) ?? []) {
      if (stacks.all[child] >= least) descend(child, depth + 1, left);
      left += stacks.all[child];
    }
  };
  descend(top, callers.length, 0);
  return boxes;
}

function drawFlame(state) {
  const stacks = stacksOf[shownStacks(state)], search = new Filter(state.flameSearch);
  if (byId('flame-section').hidden) return;
  const top = stacks.all[state.flameTop] ? state.flameTop : ROOT, hasTime = stacks.all[top] > 0;
  const matches = search.isEmpty ? [] : stacks.names.map(name => search.matches(name));
  const isMatch = node => node !== ROOT && matches[stacks.frames[node]] === true;

  const boxes = hasTime ? frameBoxes(stacks, top, isMatch) : [];
  const depth = boxes.reduce((most, box) => Math.max(most, box.depth), -1) + 1;
  byId('flame').replaceChildren(...boxes);
  byId('flame').style.height = `${depth * FRAME_HEIGHT}px`;
  byId('flame-reset').disabled = top === ROOT;

  const ns = search.isEmpty ? 0 : stacks.matchedTime(top, isMatch);
  byId('flame-matched').textContent = search.isEmpty ? ''
      : ns ? `${durationText(ns)} match, ${percentText(ns, stacks.all[top])}`
           : 'No match';
  if (hasTime) showFrameDetail(top);
  else byId('frame-detail').replaceChildren('No stacks in this range.');
}

function showFlame(state) {
  const kind = shownStacks(state), stacks = stacksOf[kind], {filter} = state;
  const names = new Set(scheduledThreads.filter(one => filter.hasThread(one)).map(one => one.name));
  const hasName = name => names.has(name) || filter.matches(name);
  const isShown =
      !stacks.isEmpty && stacks.children().get(ROOT).some(node => hasName(stacks.nameOf(node)));
  byId('flame-section').hidden = !isShown;
  if (!isShown) return;

  for (const [name, {isEmpty}] of Object.entries(stacksOf)) {
    byId(`flame-${name}`).disabled = isEmpty;
    byId(`flame-${name}`).setAttribute('aria-pressed', name === kind);
  }
  byId('flame').dataset.kind = kind;
  byId('flame-note').textContent = [
    !capture.hasCallers[kind] && NO_CALLERS_NOTES[kind],
    stacksOf.on.isEmpty && NO_SAMPLES_NOTE,
    stacks.isFolded && FOLDED_NOTE,
    (kind === 'on' || capture.hasCallers.off) && capture.missingSymbols.trim(),
  ].filter(Boolean).join('\n');
  stacks.weigh(showRange('flame-range', state, stacks.grid.width), hasName);
  drawFlame(state);
}

// The arrow keys move among the boxes: to the caller, the widest callee, or a neighbour.
function neighbourFrame(box, key) {
  const stacks = stacksOf[shownStacks(state)], boxes = [...byId('flame').children];
  const level = boxes.filter(other => other.depth === box.depth);
  return {
    ArrowUp: () => boxes.find(other => other.node === stacks.parents[box.node]),
    ArrowDown: () => boxes.filter(other => other !== box && stacks.parents[other.node] === box.node)
                         .sort((a, b) => stacks.all[b.node] - stacks.all[a.node])[0],
    ArrowLeft: () => level[level.indexOf(box) - 1],
    ArrowRight: () => level[level.indexOf(box) + 1],
  }[key]
      ?.();
}

function watchFlame() {
  const flame = byId('flame'), zoomTo = node => change(state => state.flameTop = node, drawFlame);
  flame.onclick = ({target}) => target !== flame && zoomTo(target.node);
  for (const type of ['pointerover', 'focusin'])
    flame.addEventListener(type, ({target}) => target !== flame && showFrameDetail(target.node));
  flame.onkeydown = event => {
    if (event.key === 'Escape') zoomTo(ROOT);
    else if (event.key.startsWith('Arrow')) neighbourFrame(event.target, event.key)?.focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  byId('flame-reset').onclick = () => zoomTo(ROOT);
  byId('flame-search').oninput = ({target}) =>
      change(state => state.flameSearch = target.value, drawFlame);
  for (const flameKind of Object.keys(stacksOf))
    byId(`flame-${flameKind}`).onclick = () =>
        change(state => Object.assign(state, {flameKind, flameTop: ROOT}), showFlame);
}
