// The offline page's decisions.csv, as it is saved and loaded.

// A spreadsheet would run such text as a formula, so it is saved with a mark before it.
const FORMULA = /^(?!-\d+(\.\d+)?$)'*\s*[-=+@]/;

// Quotes under a header that has none show that a label's outer spaces are meant.
function download(lines) {
  const cell = (text) => `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const rows = lines.map((line) => data.header.map((name) => cell(line[name] ?? "")));
  const text = [data.header, ...rows].map((cells) => `${cells.join(",")}\r\n`).join("");
  const file = new Blob(["\ufeff", text], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}

function parseCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    const cell = quoted?.replaceAll('""', '"') ?? plain.trim();
    rows.at(-1).push(cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

// The lines that decide or clear, each with its image's hash if the page has that image.
async function linesOf(file) {
  const text = await file.text();
  const [header, ...body] = parseCsv(text.slice(Math.max(0, text.search(/^(?!#).*\bdecision\b/im))));
  const rows = body.filter(([first]) => !first.startsWith("#") || samples.some(({ id }) => id === first));
  const keys = (header ?? []).map((name) => name.trim().toLowerCase().replaceAll(" ", "_"));
  if (!keys.includes("decision") || !keys.includes("id")) throw new Error(`${file.name} has no columns id and decision.`);
  const hashes = new Map(samples.map((sample) => [sample.id, sample.sha256]));
  const lines = rows
    .map((cells) => Object.fromEntries(keys.map((key, at) => [key, cells[at] ?? ""])))
    .map((line) => ({ ...line, sha256: line.sha256 || hashes.get(line.id), decision: line.decision.trim().toLowerCase() }))
    .map((line) => ("new_label" in line ? { ...line, label: line.new_label, given_label: line.label, label_only: "yes", decision: line.decision || (line.new_label && "relabel") } : line))
    .filter((line) => line.decision);
  const odd = lines.find((line) => !["confirm", "keep", "relabel", "drop", "adjust", "clear"].includes(line.decision));
  if (odd) throw new Error(`${file.name} has the decision '${odd.decision}'. Write confirm, keep, relabel or drop.`);
  const isKnown = (name) => data.classes.includes(name) || lines.some((line) => line.new_class && task.namesIn(line.label).includes(name));
  const slip = lines.find(({ decision, label }) => decision === "relabel" && labelled && !(label && data.takes_labels && task.namesIn(label).every(isKnown)));
  if (slip) throw new Error(`${file.name} relabels ${slip.id} as '${slip.label ?? ""}', which is no class of this data. To add a class, write yes in a column new_class.`);
  const clash = lines.find(({ decision, label, given_label: given }) => ["confirm", "keep"].includes(decision) && label && given && label !== given);
  if (clash) throw new Error(`${file.name} says ${clash.decision} for ${clash.id}, beside the other label '${clash.label}'. Write relabel, or empty the label.`);
  return lines.map((line) => (["relabel", "adjust"].includes(line.decision) ? line : { ...line, decision: line.decision === "clear" ? "" : line.decision, label: "" }));
}
