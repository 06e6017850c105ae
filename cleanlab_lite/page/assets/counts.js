// The offline page's counts: those of the scan, changed by each decision that is made here.
// page/counts.py makes them for the served page, and a test compares the two.
const samples = Object.values(data.cards);
const linkOf = ({ duplicate_group: group, image }) => (group ? `group ${group}` : image);
const linked = Map.groupBy(samples, linkOf);

// Of rows that depend on each other, those that a tab of duplicates still asks about.
function waitingIn({ name, grouped_by: column }, rows, lineOn) {
  const found = rows.filter((each) => each.issues?.includes(name) && lineOn(each)?.decision !== "drop");
  return [...Map.groupBy(found, (each) => each[column]).values()].flatMap((group) => {
    const varies = (value) => distinct(group.map(value)) > 1;
    const leaks = varies(({ held_out, split }) => held_out && split.trim().toLowerCase());
    const repeats = varies(({ image }) => image) && (name !== "conflict" || varies((each) => lineOn(each)?.label || each.label));
    return group.filter((each) => !lineOn(each) && (name === "leak" ? leaks || each.group_leak : repeats));
  });
}

function addOutcomes(totals, items, sign) {
  totals.images += sign * distinct(items.filter(({ outcome }) => !outcome.gone).map(({ sample }) => sample.image));
  for (const { sample, outcome } of items) {
    if (outcome.dropped) totals.dropped[outcome.dropped] = (totals.dropped[outcome.dropped] ?? 0) + sign;
    else if (outcome.new_label || !task.isProposed?.(sample)) totals.written += sign;
    if (!outcome.dropped && sample.cluster in totals.kept) totals.kept[sample.cluster] += sign;
    if (outcome.new_label) totals.relabelled += sign;
  }
}

// `changed` are the samples whose decision `lineOn` differs from the scan's, which is `storedOn`.
function countsWith(changed, lineOn, storedOn, only) {
  const counts = structuredClone({ ...data.totals, ...data.left[only], outcomes: new Map() });
  const isCounted = (sample) => !only || sample.new;
  for (const sample of changed.filter(isCounted)) {
    const step = Boolean(storedOn(sample)) - Boolean(lineOn(sample));
    const isPaired = (tab) => tab === "label" || (tab === "unlabeled" && !sample.issues.includes("outlier"));
    const pair = sample.tabs?.some(isPaired) && counts.pairs.find(([one, other]) => one === (sample.label ?? "") && other === sample.suggested_label);
    if (sample.suspect) counts.open += step;
    if (pair) pair[2] += step;
    for (const name of sample.tabs ?? []) counts.tabs[name] += step;
  }
  for (const rows of [...new Set(changed.map(linkOf))].map((link) => linked.get(link))) {
    const items = task.outcomes(rows.map((sample) => ({ sample, line: lineOn(sample) })));
    addOutcomes(counts, rows.map((sample) => ({ sample, outcome: sample.planned ?? {} })), -1);
    addOutcomes(counts, items, 1);
    for (const { sample, outcome } of items) counts.outcomes.set(sample.row, outcome);
    for (const view of data.views.filter(({ grouped_by }) => grouped_by)) {
      const waiting = (on) => distinct(waitingIn(view, rows, on).filter(isCounted).map(({ image }) => image));
      counts.tabs[view.name] += waiting(lineOn) - waiting(storedOn);
    }
  }
  return counts;
}
