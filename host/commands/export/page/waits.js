// The worst waits for a CPU: a table that goes to each, and a row that shows what ran meanwhile.

const WAIT_KINDS = ['Wake-up', 'Timer to running', 'Preemption', 'Wake-up across a loss'];
const WAIT_TIMER = 1, WAIT_LOST = 3;
const WAIT_GRAIN_NS = 100;

const waits = capture.waits.filter(wait => wait.from >= capture.from);
const waitLabels = [...new Set(waits.flatMap(wait => wait.causes.map(([name]) => name)))];

// A wake-up is also the end of its timer's wait, which is then the one to draw.
function waitLane(own) {
  const isDrawn = wait => wait.kind === WAIT_TIMER ||
      !own.some(other => other.kind === WAIT_TIMER && overlaps(other, wait));
  const lane = {starts: [], lengths: [], labels: [], idle: [], counts: []};
  for (const wait of own.filter(isDrawn).sort((a, b) => a.from - b.from)) {
    let time = wait.from;
    for (const [cause, ns] of wait.steps) {
      lane.starts.push(time);
      lane.lengths.push(ns);
      lane.labels.push(waitLabels.indexOf(wait.causes[cause][0]));
      lane.idle.push(0);
      lane.counts.push(1);
      time += ns;
    }
  }
  return {...lane, thread: own[0]};
}

const waitSlices = {
  grain: WAIT_GRAIN_NS,
  lanes: [...groupBy(waits, wait => wait.tid).values()].map(waitLane),
};

class WaitRow extends SliceRow {
  noun = 'cause';
  repeatsTints = true;

  constructor() {
    super('Worst waits', 'What had the CPU while a thread waited for it.', waitSlices);
    this.node.id = 'wait-row';
  }

  nameOf = label => waitLabels[label];
  longNameOf = this.nameOf;
  emptyText = () => 'none of the worst waits';

  layOut({filter}) {
    const lanes = waitSlices.lanes.filter(({thread}) => filter.hasThread(thread));
    this.show(() => true);
    this.node.hidden = !lanes.length;
    this.setStrips(lanes.map(lane => ({name: threadText(lane.thread), lane})), HEADING_HEIGHT,
                   Infinity);
  }

  // Reads out the longest step.
  goTo(wait) {
    const lengths = wait.steps.map(([, ns]) => ns), longest = Math.max(...lengths);
    const before = total(lengths.slice(0, lengths.indexOf(longest)), ns => ns);
    goToMoment({from: wait.from, to: wait.to}, this, {
      time: wait.from + before + longest / 2,
      strip: this.strips.findIndex(({lane}) => lane.thread.tid === wait.tid),
    });
  }
}

function waitRow(wait, row) {
  const [name, ns] = wait.causes.reduce((a, b) => b[1] > a[1] ? b : a);
  const bound = wait.kind === WAIT_LOST ? 'at most ' : wait.isUnfinished ? 'at least ' : '';
  const link = button('link', () => row.goTo(wait), bound + durationText(lengthOf(wait)));
  link.dataset.key = `wait ${waits.indexOf(wait)}`;
  return tableRow('td', [
    threadText(wait), WAIT_KINDS[wait.kind], link, timeText(wait.from, 1e3), String(wait.cpu),
    `${name}, ${percentText(ns, lengthOf(wait))}`
  ]);
}

function showWaits(state) {
  const row = state.rows.find(row => row instanceof WaitRow), limit = rowLimit(state, 'waits');
  const listed = waits.filter(wait => state.filter.hasThread(wait));
  fillTable('waits', tableRow('th', ['Thread', 'Wait', 'Length', 'At', 'CPU', 'Largest cause']),
            listed.slice(0, limit).map(wait => waitRow(wait, row)));
  showMoreButton('more-waits', listed.length - limit);
  byId('waits-section').hidden = !listed.length;
}
