// The offline page's rows are all in `data`, and its decisions are kept in the browser.
const STORAGE = (key) => `ilfb-decisions-1-${key}`;
const own = new Map(Object.values(data.cards).map((card) => [nameOf(card), card]));
const known = new Map([...byName(Object.values(data.members ?? {}).flat()), ...own]);
const stored = byName(data.stored);

const backend = {
  unsaved: false,
  preview: (row) => data.pictures[row],
  fullImage: (row) => data.large[row] ?? data.pictures[row],
  members: async (cluster) => data.members?.[cluster],
  shown: (view) => data.sets[view]?.flat().length,

  async query({ view, text, label, suggested_label, cluster, state }) {
    const passes = (card) =>
      card.id.toLowerCase().includes(text.toLowerCase()) &&
      (!label || task.namesIn(card.label).includes(label)) &&
      (!suggested_label || card.suggested_label === suggested_label) &&
      (!cluster || card.cluster === Number(cluster)) &&
      (!state || (state === "decided") === Boolean(decisionOn(card)));
    const sets = data.sets[view].map((rows) => rows.map((row) => data.cards[row])).filter((set) => set.some(passes));
    return { sets, total: sets.length, next: null };
  },

  // Another tab may have written since, so the store is read again before each change.
  async decide(changes) {
    if (!this.unsaved) this.read();
    for (const line of changes) lines.set(nameOf(line), line);
    try {
      localStorage.setItem(STORAGE(data.key), JSON.stringify([...lines.values()]));
      this.unsaved = false;
    } catch {
      this.unsaved = true; // It is full or turned off. The page then asks for a save.
    }
    return this.status();
  },

  read() {
    try {
      const kept = localStorage.getItem(STORAGE(data.key)) ?? localStorage.getItem(STORAGE(data.spelled_key));
      lines = new Map([...stored, ...byName(JSON.parse(kept ?? "[]"))]);
    } catch {
      lines = new Map([...stored, ...lines]);
      this.unsaved = true;
    }
  },

  async status() {
    const totals = data.views.filter(({ name }) => ["label", "outlier"].includes(name));
    const status = { open: totals.reduce((sum, view) => sum + view.total, 0), written: data.written, kept: {} };
    for (const [name, sample] of known) {
      const made = decisionOn(sample);
      if (made && (sample.suspect || made.decision !== "confirm")) status.written += (made.decision !== "drop") - sample.exported;
      if (sample.suspect) status.open += stored.has(name) - Boolean(made);
    }
    const kept = (sample) => (decisionOn(sample) ? decisionOn(sample).decision !== "drop" : !sample.suspect);
    for (const cluster of data.clusters) {
      status.kept[cluster.number] = data.members?.[cluster.number].filter(kept).length ?? cluster.kept;
    }
    return status;
  },

  async load(file) {
    const [header, ...rows] = parseCsv(await file.text());
    const keys = (header ?? []).map((name) => name.trim().toLowerCase().replaceAll(" ", "_"));
    if (!keys.includes("decision") || !keys.includes("id")) throw new Error(`${file.name} has no columns id and decision.`);
    const hashes = new Map([...known.values()].map((sample) => [sample.id, sample.sha256]));
    const found = rows.map((cells) => Object.fromEntries(keys.map((key, at) => [key, cells[at] ?? ""])));
    const made = found
      .map((line) => ({ ...line, sha256: line.sha256 || hashes.get(line.id), decision: line.decision.toLowerCase() }))
      .map((line) => ("new_label" in line ? { ...line, label: line.new_label, given_label: line.label, label_only: "yes", decision: line.decision || (line.new_label && "relabel") } : line))
      .filter((line) => line.decision && line.decision !== "clear");
    const odd = made.find((line) => !["confirm", "keep", "relabel", "drop"].includes(line.decision));
    if (odd) throw new Error(`${file.name} has the decision '${odd.decision}'. Write confirm, keep, relabel or drop.`);
    await this.decide(made);
    return { loaded: made.length, warnings: [] };
  },

  async start(onChange) {
    this.read();
    addEventListener("storage", async () => {
      this.read();
      onChange(await this.status());
    });
    $("save").onclick = this.save;
  },

  save() {
    const cell = (text) => `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
    const cleared = [...lines].filter(([name, line]) => !line.decision && stored.has(name)).map(([, line]) => ({ ...line, decision: "clear" }));
    const rows = [...decidedLines(), ...cleared].map((line) => data.header.map((name) => cell(line[name] ?? "")));
    const text = [data.header, ...rows].map((cells) => `${cells.join(",")}\r\n`).join("");
    const file = new Blob(["\ufeff", text], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
  },
};

// A spreadsheet would run such text as a formula, so it is saved with a mark before it.
const FORMULA = /^(?!-\d+(\.\d+)?$)'*\s*[-=+@]/;

function parseCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    const cell = (quoted?.replaceAll('""', '"') ?? plain).trim();
    rows.at(-1).push(cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}
