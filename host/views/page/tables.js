// The figures for the selected range, or for the whole capture: totals, histograms and threads.

const MAX_CPU_COLUMNS = 16;
const MAX_TOTAL_ROWS = 500;
const MAX_HISTOGRAMS = 60;
const MAX_THREAD_COLUMNS = 12;
const THREADS_PER_PAGE = 20;

const tableRow = (tag, [name, ...cells]) =>
    element('tr', '', cutText(tag, name), ...cells.map(cell => element(tag, '', cell)));

// Says which time a section covers: its cells may be wider than the charts'.
function showRange(id, state, grid) {
  const range = snap(state.selection || whole, grid.width);
  byId(id).textContent = state.selection
      ? `${rangeText(range, grid.width)} (${durationText(range.to - range.from)})`
      : 'whole timeline';
  return range;
}

const shownSeries = state =>
    allSeries.filter(series => state.shownCounters.has(series.counter) ||
                         series.label.toLowerCase().includes(state.filter));

function spansText({sum, count, max}) {
  const spans = `${exactText(count)} span${count > 1 ? 's' : ''}`;
  return `${spans}, mean ${durationText(sum / count)}, longest ${durationText(max)}`;
}

function totalCells(series, range, isWhole) {
  const summary = summarise(series, series.lanes, range), {sum, count, min, max} = summary;
  const seconds = (range.to - range.from) / 1e9;
  if (series.kind === 'level') {
    const detail = count ? `from ${valueText(series, min)} to ${valueText(series, max)}` : '';
    return [`mean ${levelText(series, summary)}`, '', detail];
  }

  const exact = isWhole && series.total ? BigInt(series.total) : sum;
  if (!series.isTime) {
    const total = exactText(series.scale === 1 ? exact : sum * series.scale, series.units);
    return [total, `${shortText(sum * series.scale / seconds, series.units)}/s`, ''];
  }
  const total = element('span', '', durationText(sum));
  total.title = exactText(exact, 'ns');
  const detail = series.kind === 'timing' && count ? spansText(summary) : '';
  return [total, `${durationText(sum / seconds)}/s`, detail];
}

function cpuCells(series, range, cpus) {
  if (!series.perCpu) return cpus ? cpus.map(() => '') : [''];
  const text = summary =>
      series.kind === 'level' ? levelText(series, summary) : valueText(series, summary.sum);
  const summaries =
      series.lanes.map(lane => ({cpu: lane.member, ...summarise(series, [lane], range)}));
  const onCpu = cpu => summaries.find(summary => summary.cpu === cpu) || {sum: 0, count: 0};
  if (cpus) return cpus.map(onCpu).map(text);

  const size = summary =>
      series.kind === 'level' ? summary.sum / summary.count || 0 : Math.abs(summary.sum);
  const most = summaries.reduce((best, summary) => size(summary) > size(best) ? summary : best);
  return [size(most) ? `CPU ${most.cpu}: ${text(most)}` : ''];
}

function showTotals(state) {
  const range = showRange('totals-range', state, cpuGrid);
  const cpus = capture.cpus <= MAX_CPU_COLUMNS ? [...Array(capture.cpus).keys()] : null;
  const hasValues = series => !(series.group || series.part) || series.kind === 'level' ||
      summarise(series, series.lanes, range).count;
  const listed = shownSeries(state).filter(hasValues);
  const rows = listed.slice(0, MAX_TOTAL_ROWS).map(series => {
    const [total, rate, detail] = totalCells(series, range, !state.selection);
    const row =
        tableRow('td', [series.label, total, rate, ...cpuCells(series, range, cpus), detail]);
    row.lastChild.className = 'quiet';
    return row;
  });
  if (listed.length > rows.length)
    rows.push(tableRow('td', [`${listed.length - rows.length} more; use the filter to see them`]));
  const headings =
      ['Counter', 'Total', 'Rate', ...cpus ? cpus.map(cpu => `CPU ${cpu}`) : ['Highest CPU'], ''];
  byId('totals').replaceChildren(tableRow('th', headings), ...rows);
}

function histogram(series, range) {
  const counts =
      new Map(bucketGrid.bySeries.get(series.id).map(lane => [lane.member, sumOver(lane, range)]));
  const used = [...counts.keys()].filter(bucket => counts.get(bucket));
  if (!used.length) return [];

  const largest = Math.max(...counts.values());
  const card = element('div', 'histogram', cutText('h3', series.label));
  for (let bucket = Math.min(...used); bucket <= Math.max(...used); bucket++) {
    const count = counts.get(bucket) || 0, bar = element('div');
    bar.style.width = count ? `max(1px, ${100 * count / largest}%)` : '0';
    const limits =
        `${durationText(bucket ? 2 ** bucket : 0)} \u2013 ${durationText(2 ** (bucket + 1))}`;
    card.append(element('div', 'bucket', element('span', 'quiet', limits), bar,
                        element('span', '', exactText(count))));
  }
  return [card];
}

function showHistograms(state) {
  const range = showRange('histograms-range', state, bucketGrid);
  const timed = shownSeries(state).filter(series => bucketGrid.bySeries.has(series.id));
  const cards = timed.sort((a, b) => b.weight - a.weight)
                    .slice(0, MAX_HISTOGRAMS)
                    .flatMap(series => histogram(series, range));
  if (timed.length > MAX_HISTOGRAMS)
    cards.push(
        element('p', 'quiet', `${timed.length - MAX_HISTOGRAMS} more; use the filter to see them`));
  byId('histograms').replaceChildren(...cards);
  byId('histograms-section').hidden = !cards.length;
}

// For each thread, its sum in each column. A column is a counter, with its groups together.
function sumThreads(columns, range) {
  const threads = new Map();
  columns.forEach((chart, column) => {
    for (const lane of chart.members.flatMap(series => threadGrid.bySeries.get(series.id) || [])) {
      const sum = sumOver(lane, range);
      if (!sum) continue;
      if (!threads.has(lane.member)) threads.set(lane.member, columns.map(() => 0));
      threads.get(lane.member)[column] += sum;
    }
  });
  return [...threads];
}

function threadHeading(columns, state, sorted) {
  const row = tableRow('th', ['Thread', 'TID', 'PID']);
  for (const chart of columns) {
    const button = element('button', '', chart.series.counter), cell = element('th', '', button);
    button.onclick = () => {
      state.threadOrder = chart;
      showThreads(state);
    };
    if (chart === sorted) cell.setAttribute('aria-sort', 'descending');
    row.append(cell);
  }
  return row;
}

function showThreads(state) {
  const range = showRange('threads-range', state, threadGrid);
  const columns = state.charts
                      .filter(chart => !chart.row.hidden &&
                                  chart.members.some(series => threadGrid.bySeries.has(series.id)))
                      .slice(0, MAX_THREAD_COLUMNS);
  const order = Math.max(0, columns.indexOf(state.threadOrder));
  const threads =
      sumThreads(columns, range).sort((a, b) => b[1][order] - a[1][order] || a[0] - b[0]);

  const rows = threads.slice(0, state.threadRows).map(([tid, sums]) => {
    const {name, pid} = capture.threads[tid];
    const cells = sums.map((sum, i) => sum ? valueText(columns[i].series, sum) : NOTHING);
    return tableRow(
        'td',
        [name || '(unknown)', tid < 0 ? '' : String(tid), pid > 0 ? String(pid) : '', ...cells]);
  });
  byId('threads').replaceChildren(threadHeading(columns, state, columns[order]), ...rows);
  byId('threads-section').hidden = !rows.length;
  byId('more-threads').hidden = threads.length === rows.length;
  byId('more-threads').textContent = `Show more (${exactText(threads.length - rows.length)} left)`;
}
