// What the user typed to narrow the page: words or globs, with commas between them, as for -C.

function termPattern(term) {
  const quoted = term.replace(/[.+^${}()|[\]\\]/g, '\\$&');
  if (!/[*?]/.test(term)) return quoted;
  return `^${quoted.replace(/\*+/g, '.*').replaceAll('?', '.')}$`;
}

class Filter {
  constructor(text) {
    this.text = text;
    // A group's name may itself hold commas.
    this.terms = text.split(/,(?![^[]*\])/).map(term => term.trim()).filter(Boolean);
    this.pattern = new RegExp(this.terms.map(termPattern).join('|'), 'is');
  }

  get isEmpty() {
    return !this.terms.length;
  }

  matches(...names) {
    return this.isEmpty || names.some(name => name && this.pattern.test(name));
  }

  hasSeries({label, counter, group, groupName, title}) {
    return this.matches(label, counter, group, groupName, title);
  }

  hasThread({name, processName, tid, pid}) {
    return this.matches(name, processName) || this.terms.includes(String(tid)) ||
        this.terms.includes(String(pid));
  }
}
