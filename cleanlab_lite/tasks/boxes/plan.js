// The rules of cleaning.py, for the offline page.
task.isProposed = isProposed;
task.outcomes = (decided) => {
  const items = decided.map(withOwnOutcome);
  const isRejected = ({ line }) => line?.decision === "drop";
  for (const { sample } of items.filter(isRejected)) {
    const heir = items.find((each) => each.sample.repeats === sample.row && !isRejected(each));
    if (heir) heir.outcome = {};
  }
  const images = [...Map.groupBy(items, ({ sample }) => sample.image).values()].map((rows) => {
    const [{ sample }] = rows;
    const own = rows.filter((each) => !isProposed(each.sample) || each.outcome.new_label);
    const boxes = own.filter(({ outcome }) => !outcome.dropped).length;
    const isUnwanted = own.every(isRejected) && (sample.id === sample.image_id || sample.duplicate_group);
    const outcome = sample.alone.gone ? sample.alone : isUnwanted ? { dropped: "decision" } : {};
    return { rows, outcome, sample: { ...sample, id: sample.image_id, label: null, area: boxes * 1e10 + sample.area } };
  });
  for (const { rows, outcome } of dropDuplicates(images).filter((each) => each.outcome.dropped)) {
    for (const row of rows) row.outcome = { dropped: row.outcome.dropped ?? outcome.dropped, gone: true };
  }
  return items;
};
