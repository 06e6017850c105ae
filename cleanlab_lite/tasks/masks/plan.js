// The rules of cleaning.py, for the offline page.
function withMaskRules({ sample, line }) {
  const staysBroken = sample.issues.includes("broken_mask") && !keepsFile(line);
  const applies = line && sample.status === "ok" && !staysBroken;
  const outcome = line?.decision === "drop" ? { dropped: "decision" } : applies ? {} : (sample.alone ?? {});
  return { line, outcome, sample: { ...sample, label: null, area: (sample.suspect ? 0 : 1e10) + sample.area } };
}

task.outcomes = (items) => dropDuplicates(items.map(withMaskRules));
