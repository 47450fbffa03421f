// Threads, and the tables about them: processes, phases, and counters by thread.

const MAX_THREAD_COLUMNS = 12;
const ROWS_PER_PAGE = 10;
const STATE_SERIES = ['running', 'preempted', 'blocked', 'switches', 'migrations'];
const PHASE_TIME = 0, PHASE_ENDS = 1, PHASE_MARKERS = 2;

const threadGrid = readGrid('thread-cells');
const stateGrid = readGrid('state-cells');
const phaseGrid = readGrid('phase-cells');

// The scheduler's threads, each with a lane for each of its states. The last is number -1.
const threads = [
  ...capture.scheduled,
  {name: '(other threads)', processName: '(other threads)', tid: -1, pid: 0, process: -1},
].map(thread => ({
        ...thread,
        name: thread.name || '(unknown)',
        processName: thread.processName || thread.name || '(unknown)',
        lanes: {},
      }));
const threadOf = number => threads.at(number);
STATE_SERIES.forEach((key, series) => stateGrid.lanesOf(series).forEach(
                         lane => threadOf(lane.member).lanes[key] = [lane]));
const scheduledThreads = threads.filter(thread => Object.keys(thread.lanes).length);
const unknownLanes = stateGrid.lanesOf(STATE_SERIES.length);  // each CPU's time without records

const idText = id => id > 0 ? String(id) : '';
const threadText = ({name, tid}) => `${name} ${idText(tid)}`.trim();
const stateOver = ({lanes}, key, range) => lanes[key] ? sumOver(lanes[key][0], range) : 0;
const rowLimit = (state, table) => state.rowLimits.get(table) ?? ROWS_PER_PAGE;

const PROCESS_COLUMNS = [
  {name: 'CPU time', key: 'running', text: durationText},
  {name: 'Preempted', key: 'preempted', text: durationText},
  {name: 'Blocked', key: 'blocked', text: durationText},
  {name: 'Switches', key: 'switches', text: exactText},
  {name: 'Migrations', key: 'migrations', text: exactText},
];

function sumProcesses(state, range, order) {
  const bySum = (a, b) => b.sums[order] - a.sums[order];
  const own = scheduledThreads.filter(thread => state.filter.hasThread(thread))
                  .map(thread => ({
                         thread,
                         sums: PROCESS_COLUMNS.map(({key}) => stateOver(thread, key, range)),
                       }))
                  .filter(({sums}) => sums.some(Boolean));
  return [...groupBy(own, ({thread}) => String(thread.process))]
      .map(([key, members]) => ({
             key,
             members: members.sort(bySum),
             sums: PROCESS_COLUMNS.map((_, i) => total(members, member => member.sums[i])),
           }))
      .sort(bySum);
}

function processRow(name, id, sums, range) {
  const [cpu, ...rest] = PROCESS_COLUMNS.map(({text}, i) => sums[i] ? text(sums[i]) : NOTHING);
  const share = sums[0] ? percentText(sums[0], scheduledLength(range)) : NOTHING;
  return tableRow('td', [name, idText(id), cpu, share, ...rest]);
}

function processRows({key, members, sums}, state, range) {
  const {processName, pid, tid} = members[0].thread, isOpen = state.openProcesses.has(key);
  if (members.length === 1 && (tid === pid || pid <= 0))
    return [processRow(processName, tid, sums, range)];

  const toggle = state => state.openProcesses[isOpen ? 'delete' : 'add'](key);
  const opener = button('opener', () => change(toggle, showSections), processName);
  opener.dataset.key = `process ${key}`;
  opener.dataset.threads = countText(members.length, 'thread');
  opener.setAttribute('aria-expanded', isOpen);
  const inner = (isOpen ? members : []).map(({thread, sums}) => {
    const row = processRow(thread.name, thread.tid, sums, range);
    row.className = 'inner';
    return row;
  });
  return [processRow(opener, pid, sums, range), ...inner];
}

function showProcesses(state) {
  const range = showRange('processes-range', state, stateGrid.width);
  const order = Math.max(0, PROCESS_COLUMNS.findIndex(({key}) => key === state.processOrder));
  const processes = sumProcesses(state, range, order), limit = rowLimit(state, 'processes');

  const heading = tableRow('th', ['Process', 'ID']);
  const [cpu, ...rest] = PROCESS_COLUMNS.map(
      ({name, key}, i) => sortingHeading(name, i === order, state => state.processOrder = key));
  heading.append(cpu, element('th', '', 'Of one CPU'), ...rest);
  fillTable('processes', heading,
            processes.slice(0, limit).flatMap(process => processRows(process, state, range)));
  showMarks('processes-marks', state, schedulerMarks);
  const unknown = total(unknownLanes, lane => sumOver(lane, range));
  if (unknown)
    byId('processes-marks')
        .append(element('div', 'quiet',
                        `${durationText(unknown)} of the CPUs' time is unaccounted for.`));
  showMoreButton('more-processes', processes.length - limit);
  byId('processes-section').hidden = !processes.length && !(unknown && state.filter.isEmpty);
}

// A phase's time is what it shares with the range. The other columns are of those that end there.
function showPhases(state) {
  const range = showRange('phases-range', state, phaseGrid.width);
  const phases =
      [...groupBy(phaseGrid.lanes, lane => lane.member)]
          .filter(([label]) => state.filter.matches(capture.phases.names[label]))
          .map(([label, lanes]) => {
            const of = series => lanes.filter(lane => lane.series === series);
            const sum = series => total(of(series), lane => sumOver(lane, range));
            const ends = of(PHASE_ENDS), ended = summarise({}, ends, range);
            return {label, ends, ended, ns: sum(PHASE_TIME), markers: sum(PHASE_MARKERS)};
          })
          .filter(({ns, ended, markers}) => ns || ended.count || markers)
          .sort((a, b) => b.ns - a.ns);

  const row = state.rows.find(row => row instanceof PhaseRow), limit = rowLimit(state, 'phases');
  const rows =
      phases.slice(0, limit).map(({label, ends, ended, ns, markers}) => tableRow('td', [
                                   capture.phases.names[label],
                                   ns ? durationText(ns) : NOTHING,
                                   exactText(ended.count + markers),
                                   ended.count ? durationText(ended.sum / ended.count) : NOTHING,
                                   ended.count ? longestLink(ends, range, ended.max, row) : NOTHING,
                                 ]));
  fillTable('phases', tableRow('th', ['Phase', 'Time', 'Ended', 'Mean', 'Longest']), rows);
  showMoreButton('more-phases', phases.length - limit);
  byId('phases-section').hidden = !rows.length;
}

// A column is a counter, with its groups together. The filter narrows the columns if it names any,
// and else the rows.
function threadColumns(filter) {
  const counted = allSeries.filter(series => threadGrid.lanesOf(series.id).length);
  const named = counted.filter(series => filter.hasSeries(series));
  const columns = [...groupBy(named.length ? named : counted, series => series.counter).values()];
  return {
    columns: columns.slice(0, MAX_THREAD_COLUMNS),
    hasThread: thread => named.length || filter.hasThread(thread),
  };
}

function sumThreads(columns, range) {
  const sums = new Map();
  columns.forEach((members, column) => {
    for (const lane of members.flatMap(series => threadGrid.lanesOf(series.id))) {
      const sum = sumOver(lane, range), thread = capture.threads[lane.member];
      if (!sum) continue;
      if (!sums.has(thread)) sums.set(thread, columns.map(() => 0));
      sums.get(thread)[column] += sum;
    }
  });
  return [...sums];
}

function showThreads(state) {
  const range = showRange('threads-range', state, threadGrid.width);
  const {columns, hasThread} = threadColumns(state.filter), limit = rowLimit(state, 'threads');
  const order = Math.max(0, columns.findIndex(([{counter}]) => counter === state.threadOrder));
  const listed = sumThreads(columns, range)
                     .filter(([thread]) => hasThread(thread))
                     .sort((a, b) => b[1][order] - a[1][order] || a[0].tid - b[0].tid);

  const heading = tableRow('th', ['Thread', 'TID', 'PID']);
  heading.append(...columns.map(([{counter}], i) => sortingHeading(
                                    counter, i === order, state => state.threadOrder = counter)));
  fillTable('threads', heading, listed.slice(0, limit).map(([{name, tid, pid}, sums]) => {
    const cells = sums.map((sum, i) => sum ? valueText(columns[i][0], sum) : NOTHING);
    return tableRow('td', [name || '(unknown)', idText(tid), idText(pid), ...cells]);
  }));
  showMoreButton('more-threads', listed.length - limit);
  byId('threads-section').hidden = !listed.length;
}
