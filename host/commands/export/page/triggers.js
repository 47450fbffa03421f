// A snapshot's triggers: a line through the charts for each, and a link that goes to it.

const TRIGGER_VIEW_NS = 2e9;  // the view around a trigger, on each side
const MAX_TRIGGER_LINKS = 5;

const triggers = capture.triggers.filter(({time}) => time >= whole.from && time <= whole.to);
const triggerLines = triggers.map(() => element('div', 'trigger'));

const viewAround = ({time}) => ({
  from: Math.max(whole.from, time - TRIGGER_VIEW_NS),
  to: Math.min(whole.to, time + TRIGGER_VIEW_NS),
});

const firstView = triggers.length ? viewAround(triggers[0]) : whole;

function drawTriggers(view) {
  triggers.forEach(({time}, i) => {
    triggerLines[i].hidden = time < view.from || time > view.to;
    triggerLines[i].style.left = percentInView(time);
  });
}

function showTriggers() {
  const lines = triggers.slice(0, MAX_TRIGGER_LINKS).map(trigger => {
    const link = button('link', () => showInView(viewAround(trigger)), timeText(trigger.time, 1e6));
    return element('div', '', 'Trigger at ', link, `: ${trigger.text}`);
  });
  if (triggers.length > lines.length)
    lines.push(element('div', 'quiet', `and ${triggers.length - lines.length} more`));
  byId('triggers').replaceChildren(...lines);
  byId('triggers').hidden = !triggers.length;
  byId('overlay').append(...triggerLines);
}
