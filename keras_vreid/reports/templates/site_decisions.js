// A person's decisions: what follows from them, keeping them in the browser, and saving them.

const trackOfPath = new Map([...tracks.path.map((path, track) => [path, track]), ...site.decidedTracks]);
const endsOf = decision => [decision.a, decision.b].map(path => path ? trackOfPath.get(path) : undefined);
const pairKey = (a, b) => a < b ? `${a},${b}` : `${b},${a}`;
// Tracks that share a known label are one vehicle from the start, and get one negative number.
const nodeOf = track => tracks.known?.[track] >= 0 ? -1 - tracks.known[track] : track;

/** A list of decisions, each {a, b, decision} with paths. It never changes. */
class Decisions {
  constructor(list) {
    this.list = list;
    this.ignored = new Map();
    this.direct = new Map();
    const edges = [];
    for (const each of list) {
      const [a, b] = endsOf(each);
      if (each.decision === "ignore") this.ignored.set(a, each);
      else if (a !== undefined && b !== undefined) {
        this.direct.set(pairKey(a, b), each);
        edges.push({ from: nodeOf(a), to: nodeOf(b), each }, { from: nodeOf(b), to: nodeOf(a), each });
      }
    }
    this.edges = groupBy(edges, edge => edge.from);
  }

  /** Returns all that is one vehicle with a track, each with the chain of decisions that says so. */
  vehicleOf(track) {
    const chains = new Map([[nodeOf(track), []]]);
    for (const [node, chain] of chains) {
      for (const { to, each } of this.edges.get(node) ?? []) {
        if (each.decision === "same" && !chains.has(to)) chains.set(to, [...chain, each]);
      }
    }
    return chains;
  }

  /** Returns what is settled about two tracks, and by which decisions, or null. */
  about(a, b) {
    const ignored = this.ignored.get(a) ?? this.ignored.get(b), own = this.direct.get(pairKey(a, b));
    if (ignored ?? own) return { verdict: (ignored ?? own).decision, because: [ignored ?? own] };
    const first = this.vehicleOf(a), second = this.vehicleOf(b);
    if (first.has(nodeOf(b))) return { verdict: "same", because: first.get(nodeOf(b)) };
    for (const [node, chain] of first) {
      for (const { to, each } of this.edges.get(node) ?? []) {
        if (second.has(to)) return { verdict: "different", because: [...chain, each, ...second.get(to)] };
      }
    }
    const labelled = [first, second].map(chains => [...chains].find(([node]) => node < 0));
    return labelled.every(Boolean) ? { verdict: "different", because: labelled.flatMap(each => each[1]) } : null;
  }

  without(isDropped) {
    return new Decisions(this.list.filter(each => !isDropped(each)));
  }

  /** Takes answers {a, b, decision} on tracks, all or none. Returns {changed}, or {conflict}. */
  answered(answers) {
    const replaced = new Set(answers.map(({ a, b }) => pairKey(a, b)));
    let changed = this.without(each => replaced.has(pairKey(...endsOf(each))));
    for (const answer of answers) {
      const settled = changed.about(answer.a, answer.b);
      if (settled && settled.verdict !== answer.decision) return { conflict: settled };
      changed = new Decisions([...changed.list, { ...answer, a: tracks.path[answer.a], b: tracks.path[answer.b] }]);
    }
    return { changed };
  }

  /** Marks a track as not a vehicle, which withdraws all else about it, or takes that mark off. */
  toggled(track) {
    const others = this.without(each => endsOf(each).includes(track));
    if (this.ignored.has(track)) return others;
    return new Decisions([...others.list, { a: tracks.path[track], b: "", decision: "ignore" }]);
  }

  /** As in the other tables, an apostrophe keeps a spreadsheet from running a path as a formula. */
  toCsv() {
    const formula = new RegExp(`^${site.formula}`);
    const cell = text => `"${formula.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
    return `\ufeffa,b,decision\n${this.list.map(each => `${cell(each.a)},${cell(each.b)},${each.decision}\n`).join("")}`;
  }
}

/** The decisions so far, and how many links of the audit's sample have been passed. */
const work = {
  key: `keras-vreid/1/${site.identity}`,
  decisions: new Decisions(site.decisions),
  audited: 0,
  isSaved: true,
  isKept: true,

  load() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.key));
      if (stored) Object.assign(this, stored, { decisions: new Decisions(stored.decisions) });
    } catch {
      this.isKept = false;
    }
  },

  update(changes) {
    const { decisions, audited, isSaved } = Object.assign(this, changes);
    try {
      localStorage.setItem(this.key, JSON.stringify({ decisions: decisions.list, audited, isSaved }));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
  },

  save() {
    const href = URL.createObjectURL(new Blob([this.decisions.toCsv()], { type: "text/csv" }));
    element("a", { href, download: "decisions.csv" }).click();
    this.update({ isSaved: true });
  },

  /** Says whether the page's figures were made with other decisions than these. */
  isAhead() {
    return this.decisions.toCsv() !== new Decisions(site.decisions).toCsv();
  },
};
