// What export does after the decisions of the offline page, which has no server to ask. These are
// the rules of cleaning/ for decisions and duplicates, and a test compares the two.

// An item has a `sample`, its decision `line`, and its `outcome` as page/counts.py gives it.
function withOwnOutcome({ sample, line }) {
  const applies = line && task.takesLabel(sample) && (!labelled || line.label || sample.label);
  const accepted = line?.label && !task.isOwnLabel(sample, line.label) ? { new_label: line.label } : {};
  return { sample, line, outcome: line?.decision === "drop" ? { dropped: "decision" } : applies ? accepted : (sample.alone ?? {}) };
}

function highest(items, scores) {
  const lead = (one, other) => scores(one).map((score, at) => score - scores(other)[at]).find(Boolean) ?? 0;
  return items.reduce((best, each) => (lead(each, best) > 0 ? each : best));
}

// `items` are an image and all of its duplicates.
function dropDuplicates(items) {
  const staying = () => items.filter(({ sample, outcome }) => !sample.held_out && !outcome.dropped);
  const drop = (item, dropped) => keepsFile(item.line) || (item.outcome = { dropped });
  const labelOf = ({ sample, outcome }) => outcome.new_label ?? sample.label;
  const captionOf = ({ caption, caption_prob: prob }) => (prob ?? 0.5) + Boolean(caption);
  const standing = ({ line }) => [keepsFile(line), Boolean(line)];
  function best(rivals) {
    const likeliest = labelOf(highest(rivals, (each) => [...standing(each), each.sample.inlier_prob ?? 0.5]));
    return highest(rivals.filter((each) => labelOf(each) === likeliest), (each) => [...standing(each), captionOf(each.sample), each.sample.area ?? 0, -each.sample.id.length]);
  }
  const isTested = items.some(({ sample, outcome }) => sample.held_out && outcome.dropped !== "decision");
  for (const item of staying()) if (isTested || item.sample.group_leak) drop(item, "leak");
  for (const same of Map.groupBy(staying().filter(({ sample }) => sample.copy_group), ({ sample }) => sample.copy_group).values()) {
    const kept = best(same);
    for (const [item, agrees] of same.map((each) => [each, labelOf(each) === labelOf(kept)])) {
      if (item !== kept) drop(item, agrees ? "duplicate" : "conflict");
    }
  }
  return items;
}

task.outcomes = (items) => dropDuplicates(items.map(withOwnOutcome));
