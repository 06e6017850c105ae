// Only a decision that the file stays brings back an image whose caption is wrong.
function withCaptionRule(item) {
  const { sample, line, outcome } = item;
  const goes = line && !outcome.dropped && !keepsFile(line) && !sample.held_out && sample.issues?.includes("caption");
  return goes ? { ...item, outcome: { dropped: "caption" } } : item;
}

task.outcomes = (items) => dropDuplicates(items.map(withOwnOutcome).map(withCaptionRule));
