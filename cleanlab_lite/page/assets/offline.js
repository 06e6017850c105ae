// The offline page's rows are all in `data`, and its decisions are kept in the browser.
const STORAGE = (key) => `ilfb-decisions-1-${key}`;

// The decisions, as lines of decisions.csv. A line with no decision has been cleared.
const nameOf = ({ id, sha256 }) => `${sha256 ?? ""} ${id}`;
const byName = (items) => new Map(items.map((each) => [nameOf(each), each]));
const [known, stored] = [byName(samples), byName(data.stored)];
let lines = new Map(stored);

function lineIn(among, sample) {
  const line = among.get(nameOf(sample));
  const given = task.givenLabel(sample);
  const stale = line?.given_label && given && ![given, given.trim()].includes(line.given_label);
  return line?.decision && !stale ? line : undefined;
}

const lineOn = (sample) => lineIn(lines, sample);
const storedOn = (sample) => lineIn(stored, sample);

// A line remembers the scan's decision that it was made `over`. A later scan may have a newer one.
const storedDecision = (line) => spokenDecision(stored.get(nameOf(line)));
const isOutdated = (line) => line.over !== undefined && storedDecision(line) !== "" && ![line.over, spokenDecision(line)].includes(storedDecision(line));

// Once a line has been `saved`, a later file must take it back if it is gone.
function setLine(name, line) {
  lines.set(name, { ...line, saved: lines.get(name)?.saved });
}

// Another tab may have written since, so the store is read again before each change.
function readLines() {
  try {
    const kept = localStorage.getItem(STORAGE(data.key)) ?? localStorage.getItem(STORAGE(data.spelled_key));
    const { true: outdated = [], false: own = [] } = Object.groupBy(JSON.parse(kept ?? "[]"), isOutdated);
    if (outdated.length) backend.warnings = [`${plural(outdated.length, "decision")} of this browser ${outdated.length > 1 ? "were" : "was"} changed in the scan's folder since. The later ones stand.`];
    if (!backend.unsaved) lines = new Map([...stored, ...byName(own)]);
  } catch {
    backend.unsaved = true;
  }
}

function writeLines() {
  try {
    localStorage.setItem(STORAGE(data.key), JSON.stringify([...lines].filter(([name, line]) => line !== stored.get(name)).map(([, line]) => line)));
    backend.unsaved = false;
  } catch {
    backend.unsaved = true; // It is full or turned off. The page then asks for a save.
  }
}

function passes(sample, { text = "", label, suggested_label: suggested, cluster, only }) {
  const folded = (each) => each?.normalize().toLowerCase();
  return (
    [sample.id, sample.label, sample.split, sample.detail, sample.caption].some((each) => folded(each)?.includes(folded(text))) &&
    (!label || task.namesIn(sample.label).includes(label)) &&
    (!suggested || (sample.suggested_label === suggested && !sample.issues.includes("outlier"))) &&
    (!cluster || sample.cluster === Number(cluster)) &&
    (!only || sample.new)
  );
}

const backend = {
  key: data.key,
  firstState: "",
  unsaved: false,
  preview: (row) => data.thumbnails[row],
  wholeImage: ({ row, image }) => data.large[image] ?? data.thumbnails[row],
  fullImage: (sample) => backend.wholeImage(sample),
  regions: async (sample) => (data.large[sample.image] ? linked.get(linkOf(sample)).filter(({ image }) => image === sample.image) : []),
  shown: (view) => data.sets[view]?.flat().length,
  lastStep: () => ["Save decisions.csv", backend.save],
  paint() {},

  async members(cluster) {
    if (!data.complete) throw new Error("This corpus is too large to decide on whole clusters here. Use ilfb review.");
    return samples.filter((sample) => sample.cluster === cluster).map((sample) => ({ ...sample, line: lineOn(sample) }));
  },

  async query(wanted) {
    const view = data.views.find(({ name }) => name === wanted.view);
    const waits = (sample) => (view.grouped_by ? waitingIn(view, linked.get(linkOf(sample)), lineOn).includes(sample) : !lineOn(sample));
    const fits = (sample) => passes(sample, wanted) && (!wanted.state || (wanted.state === "decided" ? lineOn(sample) : waits(sample)));
    const sets = data.sets[wanted.view].map((rows) => rows.map((row) => data.cards[row])).filter((set) => set.some(fits));
    return { sets, total: sets.length, next: null };
  },

  async status(rows, only) {
    const mine = [...lines].filter(([name]) => known.has(name)).map(([name]) => known.get(name));
    const others = [...lines].filter(([name, line]) => !known.has(name) && line.decision);
    const { outcomes, ...counts } = countsWith(mine.filter((each) => differ(lineOn(each), storedOn(each))), lineOn, storedOn, only);
    const stateOf = (row) => data.cards[row] && { line: lineOn(data.cards[row]), ...(outcomes.get(row) ?? data.cards[row].planned) };
    return {
      ...counts,
      views: data.views,
      decided: mine.filter(lineOn).length + others.length,
      uncounted: others.filter(([name, line]) => differ(line, stored.get(name))).length,
      classes: [...lines.values()].flatMap(({ label }) => task.namesIn(label)),
      rows: Object.fromEntries(rows.map((row) => [row, stateOf(row) ?? {}])),
    };
  },

  // Each line has the mark of its step, so that an undo can tell it from a later one.
  async decide(changes) {
    readLines();
    const step = { mark: Math.random(), before: changes.map((line) => [nameOf(line), lines.get(nameOf(line))]) };
    for (const line of changes) setLine(nameOf(line), { ...line, mark: step.mark, over: storedDecision(line) });
    writeLines();
    return step;
  },

  async undo({ mark, before }) {
    readLines();
    const own = before.filter(([name]) => lines.get(name)?.mark === mark);
    for (const [name, line] of own) setLine(name, { ...(line ?? { ...lines.get(name), decision: "", label: "", mark: null }), over: storedDecision(lines.get(name)) });
    writeLines();
    return { left: before.length - own.length };
  },

  async load(file, { question, file_wins: fileWins }) {
    const arrived = await linesOf(file);
    readLines();
    const earlier = (line) => lineOn(known.get(nameOf(line)) ?? { ...line, label: null });
    const isStale = (line) => line.decision && known.has(nameOf(line)) && !lineIn(byName([line]), known.get(nameOf(line)));
    const news = arrived.filter((line) => !isStale(line) && differ(earlier(line), line));
    const onlyAdds = (line) => keepsFile(line) && earlier(line).decision !== "drop" && (earlier(line).label || "") === (line.label || "");
    const clashing = news.filter((line) => earlier(line) && !onlyAdds(line));
    const clashes = clashing.map((line) => ({ id: line.id, old: earlier(line), new: line }));
    const [count, stale] = [arrived.filter((line) => line.decision && !isStale(line)).length, arrived.filter(isStale).length];
    if (clashes.length && question !== JSON.stringify(clashes)) return { clashes, count, question: JSON.stringify(clashes) };
    const changes = fileWins ? news : news.filter((line) => !clashing.includes(line));
    const warnings = stale ? [`${number(stale)} more were made on another label, and are not used.`] : [];
    return { step: await this.decide(changes), changed: changes.length, count, warnings };
  },

  start() {
    readLines();
    addEventListener("storage", () => {
      readLines();
      repaint();
    });
    $("save").onclick = this.save;
    say(sentences(...(this.warnings ?? [])));
  },

  save() {
    readLines();
    const cleared = [...lines].filter(([name, line]) => !line.decision && (line.saved || stored.has(name))).map(([, line]) => ({ ...line, decision: "clear" }));
    const decided = [...lines].filter(([, line]) => line.decision);
    download([...decided.map(([, line]) => line), ...cleared]);
    for (const [name, line] of decided) if (line !== stored.get(name)) lines.set(name, { ...line, saved: true });
    writeLines();
  },
};
