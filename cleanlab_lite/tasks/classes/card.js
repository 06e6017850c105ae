// What the page asks of a task. Another task's card.js replaces those members that differ.
const task = {
  noun: "image",
  rowNoun: "image",
  leftOut: `undecided ${labelled ? "suspects" : "rejected images"} outside any held-out split.`,
  namesIn: (label) => (label ? [label] : []),
  spoken: (label) => label,
  isOwnLabel: (sample, label) => label === sample.label,
  labelFact: (sample) => sample.label,
  viewable: decodes,
  takesLabel: decodes,
  duplicateCard: (sample) => sampleCard(sample, false),
  fates,

  // The classes whose typical images stand beside a card, each with its caption.
  examples(sample) {
    const suggestion = suggestionFor(sample);
    const suggested = suggestion !== null && [`${percent(sample.suggested_prob)} sure it is`, suggestion];
    return [sample.label !== null && ["labelled", sample.label], suggested].filter(Boolean);
  },

  // The label after a person has chosen the class `name`, and whether the next card follows.
  labelWith: (sample, name) => name,
  choiceIsFinal: true,
  firstChoice: ({ sample, suggestion }) => suggestion ?? sample.label,

  // Further controls on a card. A button named "act" with the value "name:X" chooses the class X.
  editor: () => null,
  paintEditor() {},
};

// What export does with each of an image's duplicates. cleaning/duplicates.py has the same rules.
function fates(samples) {
  const made = (sample) => decisionOn(sample)?.decision;
  const stays = (sample) => made(sample) === "keep" || (made(sample) === "relabel" && !decisionOn(sample).label_only);
  const labelOf = (sample) => decisionOn(sample)?.label || sample.label;
  const alive = samples.filter((each) => (made(each) ? made(each) !== "drop" : each.status === "ok" && (each.held_out || !each.suspect)));
  const tested = alive.some((each) => each.held_out);
  const best = (list, score) => list.reduce((one, other) => (score(other) > score(one) ? other : one));
  return samples.map((sample) => {
    if (!alive.includes(sample)) return "Export drops it";
    if (sample.held_out) return "Stays";
    if (tested) return stays(sample) ? "Stays, and still leaks" : "Export drops it: it leaks";
    const same = alive.filter((each) => each === sample || (each.copy_group && each.copy_group === sample.copy_group));
    const likeliest = labelOf(best(same, (each) => each.inlier_prob));
    const kept = same.find(stays) ?? same.find(made) ?? best(same.filter((each) => labelOf(each) === likeliest), (each) => each.width * each.height - each.id.length / 1e4);
    return stays(sample) || kept === sample ? "Stays" : "Export drops it, and keeps another copy";
  });
}
