// Each class that got votes, with its total and its annotators, and the most voted first.
const MAX_NAMES = 6;

function tallyOf({ votes, vote_counts: counts }) {
  const cast = (votes ?? []).map((vote, at) => ({ ...vote, count: counts?.[at] ?? 1 }));
  const tally = [...Map.groupBy(cast, ({ label }) => label)].map(([label, own]) => ({
    label,
    total: own.reduce((sum, { count }) => sum + count, 0),
    annotators: own.map(({ annotator }) => annotator).filter(Boolean),
  }));
  return tally.sort((one, other) => other.total - one.total);
}

function tiedClasses(sample) {
  const tally = sample.label === null ? tallyOf(sample) : [];
  return tally.filter(({ total }) => total === tally[0].total).map(({ label }) => label);
}

const classExamplesOf = task.examples;

Object.assign(task, {
  labelFact: (sample) => (tiedClasses(sample).length ? "tied" : sample.label && className(sample.label)),

  examples(sample) {
    const [tied, own] = [tiedClasses(sample), classExamplesOf(sample)];
    return [...own, ...tied.filter((name) => name !== sample.suggested_label).map((name) => ["tied:", name])].slice(0, 2);
  },

  editor(sample) {
    const lines = tallyOf(sample).map(({ label, total, annotators }) => {
      const more = annotators.length > MAX_NAMES ? ` and ${annotators.length - MAX_NAMES} more` : "";
      const choice = actionButton(`${className(label)} ${+total.toFixed(1)}`, `name:${label}`, { title: "Choose this class", disabled: !data.classes.includes(label) });
      return element("div", { title: annotators.join(", ") }, choice, faint(` ${annotators.slice(0, MAX_NAMES).join(", ")}${more}`));
    });
    return lines.length > 0 && element("div", { className: "votes" }, tiedClasses(sample).length > 0 && element("b", {}, "Tied votes"), ...lines);
  },
});
