// What the sections below the timeline share, and the first of them: the totals.

const MAX_CPU_COLUMNS = 16;
const MAX_TOTAL_ROWS = 500;
const MAX_NOTES = 4;

const tableRow = (tag, [name, ...cells]) =>
    element('tr', '', typeof name === 'string' ? cutText(tag, name) : element(tag, 'cut', name),
            ...cells.map(cell => element(tag, '', cell)));

// A table that is too wide for the window puts each row's numbers under its name, with their own.
function fitTable(table) {
  table.classList.remove('stacked');
  table.classList.toggle('stacked', table.offsetWidth > table.parentNode.clientWidth);
}

function fillTable(id, heading, rows) {
  const names = [...heading.cells].map(cell => cell.textContent);
  for (const row of rows) [...row.cells].forEach((cell, i) => cell.dataset.name = names[i]);
  byId(id).replaceChildren(heading, ...rows);
}

// Says which time a section covers, since its cells may be wider than the selection.
function showRange(id, {selection}, width) {
  const range = snap(selection || whole, width);
  byId(id).replaceChildren(selection ? rangeAndLengthText(range) : 'whole timeline');
  if (selection && isMuchWider(range, selection))
    byId(id).append(
        element('span', 'coarse', `, coarser than the selection: cells of ${durationText(width)}`));
  else if (selection && !covers(selection, range)) byId(id).append(', to whole cells');
  return range;
}

// The losses that a selection overlaps. Those of the whole capture are at the top of the page.
function showMarks(id, {selection}, list) {
  const near = selection ? list.filter(mark => overlaps(mark, selection)) : [];
  const lines = near.slice(0, MAX_NOTES).map(mark => {
    const line = markLine(mark);
    line.append(`, ${rangeText(mark)}`);
    if (!mark.isLoss && !covers(selection, mark))
      line.append('; that is coarser than the selection\'s edges');
    return line;
  });
  if (near.length > MAX_NOTES)
    lines.push(element('div', 'loss', `${near.length - MAX_NOTES} more`));
  byId(id).replaceChildren(...lines);
}

function showMoreButton(id, left) {
  byId(id).hidden = left <= 0;
  byId(id).textContent = `Show more (${exactText(left)} left)`;
}

// A heading by which the table can be sorted.
function sortingHeading(name, isChosen, choose) {
  const cell = element('th', '', button('', () => change(choose, showSections), name));
  cell.firstChild.dataset.key = `sort ${name}`;
  if (isChosen) cell.setAttribute('aria-sort', 'descending');
  return cell;
}

function spansDetail(series, {sum, count, max}, range, state) {
  const chart = state.rows.find(row => row.series?.counter === series.counter);
  return element('span', '', `${countText(count, 'span')}, mean ${durationText(sum / count)}, `,
                 longestLink(series.lanes, range, max, chart, 'longest '));
}

function coarseDetail(series, {coarseness}) {
  const why = series.counter === LOST ? 'lost during' : 'read over';
  return element('span', 'coarse', `coarser than the range: ${why} ${durationText(coarseness)}`);
}

function totalCells(series, summary, range, state) {
  const {sum, count, min, max, coarseness} = summary, seconds = lengthOf(range) / 1e9;
  if (series.formula)
    return [formulaText(series, summary), '', coarseness ? coarseDetail(series, summary) : ''];
  if (series.isResidency)
    return [
      sumText(series, summary),
      percentText(sum, lengthOf(range) * cpusSharing(series)),
      coarseness ? coarseDetail(series, summary) : '',
    ];
  if (series.kind === 'level') {
    const detail = max >= min ? `from ${valueText(series, min)} to ${valueText(series, max)}` : '';
    return [`mean ${levelText(series, summary)}`, '', detail];
  }

  const exact = !state.selection && series.total ? BigInt(series.total) : sum;
  if (series.isTime) {
    const all = element('span', '', sumText(series, summary));
    all.title = exactText(exact, 'ns');
    const detail = series.kind === 'timing' && count ? spansDetail(series, summary, range, state)
        : coarseness                                 ? coarseDetail(series, summary)
                                                     : '';
    return [all, `${durationText(sum / seconds)}/s`, detail];
  }

  const rate = `${shortText(sum * series.scale / seconds, series.units)}/s`;
  if (series.isEstimate) return [sumText(series, summary), rate, 'estimated: it shared a PMU'];
  if (coarseness)
    return [
      sumText(series, summary), series.counter === LOST ? '' : rate, coarseDetail(series, summary)
    ];
  return [exactText(series.scale === 1 ? exact : sum * series.scale, series.units), rate, ''];
}

function summaryOf(series, range, lane) {
  return series.formula ? summariseFormula(series, series.group, lane?.member, range)
                        : summarise(series, lane ? [lane] : series.lanes, range);
}

function cpuCells(series, range, cpus) {
  if (!series.perCpu) return cpus ? cpus.map(() => '') : [''];
  const textOf = series.formula ? formulaText : series.kind === 'level' ? levelText : sumText;
  const text = summary => textOf(series, summary);
  const summaries =
      series.lanes.map(lane => ({cpu: lane.member, ...summaryOf(series, range, lane)}));
  const onCpu = cpu => summaries.find(summary => summary.cpu === cpu) || {sum: 0, count: 0};
  if (cpus) return cpus.map(onCpu).map(text);

  const size = ({value, sum, count}) => (series.formula                ? value
                                             : series.kind === 'level' ? sum / count
                                                                       : Math.abs(sum)) ||
      0;
  const most = summaries.reduce((best, summary) => size(summary) > size(best) ? summary : best);
  return [size(most) ? `CPU ${most.cpu}: ${text(most)}` : ''];
}

function showTotals(state) {
  const range = showRange('totals-range', state, cpuGrid.width);
  const cpus = capture.shownCpus.length <= MAX_CPU_COLUMNS ? capture.shownCpus : null;
  const listed = allSeries.filter(series => state.filter.hasSeries(series))
                     .map(series => ({series, summary: summaryOf(series, range)}))
                     .filter(({series, summary}) => !(series.group || series.part) ||
                                 series.kind === 'level' || summary.count || summary.sum);
  const rows = listed.slice(0, MAX_TOTAL_ROWS).map(({series, summary}) => {
    const [all, rate, detail] = totalCells(series, summary, range, state);
    const row = tableRow('td', [series.label, all, rate, ...cpuCells(series, range, cpus), detail]);
    row.lastChild.className = 'quiet detail';
    return row;
  });
  if (listed.length > rows.length)
    rows.push(tableRow('td', [`${listed.length - rows.length} more; use the filter to see them`]));

  const headings =
      ['Counter', 'Total', 'Rate', ...cpus ? cpus.map(cpu => `CPU ${cpu}`) : ['Highest CPU'], ''];
  fillTable('totals', tableRow('th', headings), rows);
  showMarks('totals-marks', state, marks);
  byId('totals-section').hidden = !rows.length;
}
