// derived_ counters. Over any range, and in each step of a chart, the value is the formula of the
// inputs' totals there. events/formulas/formula_totals.c has the rules that this follows.

const OPERATIONS = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  'min': Math.min,
  'max': Math.max,
};

const mainSeries = groupBy(recordedSeries.filter(series => !series.part), series => series.counter);

// With no group named, an input stands for the formula's own group, or else for all together.
function inputSeries(input, ownGroup) {
  const all = mainSeries.get(input.counter) ?? [];
  const group = input.group ?? (input.isGrouped ? ownGroup : '');
  const exact = all.filter(series => series.group === group);
  if (exact.length) return exact;
  if (input.group === null) return group ? [] : all;
  return all.filter(
      series => [series.group, series.groupName].some(
          text => text?.toLowerCase() === group.toLowerCase()));
}

// Whether the input's `other` may hold the group that is wanted, or other groups than the `other`
// of the formula's further inputs.
function dependsOnOverflow(formula, input, ownGroup, members) {
  if (!input.isGrouped || !(input.group ?? ownGroup)) return false;
  if (!members.length) return true;
  if (input.group !== null || ownGroup !== 'other') return false;
  const own = new Set(mainSeries.get(input.counter).map(series => series.group));
  return formula.filter(step => step.isGrouped)
      .flatMap(step => mainSeries.get(step.counter) ?? [])
      .some(series => !own.has(series.group));
}

function inputLanes(series, cpu) {
  return series.lanes.filter(lane => cpu === undefined || !series.perCpu || lane.member === cpu);
}

function inputValues(formula, input, group, cpu, fresh) {
  const members = inputSeries(input, group), values = totalValues(input, members, cpu, fresh());
  if (!dependsOnOverflow(formula, input, group, members)) return values;
  const rest = fresh();
  for (const series of mainSeries.get(input.counter) ?? [])
    if (series.group === 'other') rest.add(series, inputLanes(series, cpu));
  return values.map((value, i) => rest.sum[i] ? NaN : value);
}

function totalValues(input, members, cpu, steps) {
  if (!members.length && !input.isGrouped) return steps.sum.fill(NaN);
  for (const series of members) steps.add(series, inputLanes(series, cpu));
  if (input.isCount) return steps.count;
  if (!input.isLevel) return steps.sum;
  return steps.sum.map((sum, i) => sum / (input.isInFlight ? steps.durationOf(i) : steps.count[i]));
}

// The values in steps like `like`. NaN is "no value".
function formulaValues(formula, group, cpu, like) {
  const fresh = () => new Steps(like.from, like.width, like.length), stack = [];
  for (const step of formula) {
    if (typeof step === 'number') {
      stack.push(fresh().sum.fill(step));
    } else if (typeof step === 'object') {
      stack.push(inputValues(formula, step, group, cpu, fresh));
    } else if (step === 'elapsed') {
      stack.push(like.sum.map((_, i) => like.durationOf(i)));
    } else if (step === 'negate') {
      stack.push(stack.pop().map(value => -value));
    } else {
      const right = stack.pop();
      stack.push(stack.pop()
                     .map((left, i) => OPERATIONS[step](left, right[i]))
                     .map(value => Number.isFinite(value) ? value : NaN));
    }
  }
  return stack.pop();
}

// Like summarise(), but with a `value`.
function summariseFormula({formula}, group, cpu, range) {
  const [value] = formulaValues(formula, group, cpu, Steps.of(range));
  const polled = formula.filter(step => step.counter)
                     .flatMap(input => inputSeries(input, group))
                     .filter(series => series.isPolled);
  const coarseness =
      Math.max(0, ...polled.map(series => summarise(series, series.lanes, range).coarseness));
  return {value, coarseness};
}

function formulaText(series, {value, coarseness}) {
  if (Number.isNaN(value)) return 'no value';
  return (coarseness || series.isEstimate ? ABOUT : '') + fineText(value, series.units);
}
