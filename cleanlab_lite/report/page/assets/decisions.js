// The reviewer's decisions: kept in the browser, undone in steps, saved as CSV.
class Decisions {
  #key;
  #made = new Map();
  #history = [];
  stored = true;

  constructor(key) {
    this.#key = `ilfb-decisions-1-${key}`;
    this.#withStorage(() => {
      const lines = JSON.parse(localStorage.getItem(this.#key) ?? "[]");
      this.#made = new Map(lines.map((line) => [Decisions.#name(line), line]));
    });
  }

  static #name({ id, sha256 }) {
    return `${sha256 ?? ""} ${id}`;
  }

  get size() {
    return this.#made.size;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  of(sample) {
    return this.#made.get(Decisions.#name(sample));
  }

  // `place` comes back from undo, so that the page can return there.
  make(samples, decision, label, place) {
    this.#history.push({ place, before: samples.map((sample) => [sample, this.of(sample)]) });
    this.#put(samples.map(({ id, sha256 }) => [{ id, sha256 }, { id, sha256, decision, label }]));
  }

  undo() {
    const last = this.#history.pop();
    if (last) this.#put(last.before);
    return last?.place;
  }

  csv(header) {
    // A spreadsheet would run text that starts like a formula. ilfb takes the mark off again.
    const guard = (text) => (/^(?!-\d+(\.\d+)?$)'*\s*[-=+@]/.test(text) ? `'${text}` : text);
    const cell = (text) => `"${guard(text ?? "").replaceAll('"', '""')}"`;
    const lines = [...this.#made.values()].map((line) => header.map((name) => cell(line[name])));
    return [header, ...lines].map((cells) => `${cells.join(",")}\r\n`).join("");
  }

  #put(changes) {
    for (const [sample, line] of changes) {
      if (line) this.#made.set(Decisions.#name(sample), line);
      else this.#made.delete(Decisions.#name(sample));
    }
    this.#withStorage(() => localStorage.setItem(this.#key, JSON.stringify([...this.#made.values()])));
  }

  #withStorage(use) {
    try {
      use();
      this.stored = true;
    } catch {
      this.stored = false; // It is full or turned off. The page then asks for a save.
    }
  }
}
