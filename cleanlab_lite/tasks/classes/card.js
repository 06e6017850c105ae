// What the page asks of a task. Another task's card.js replaces those members that differ.
const task = {
  noun: "image",
  rowNoun: "image",
  onSuspects: "",
  namesIn: (label) => (label ? [label] : []),
  spoken: className,
  givenLabel: (sample) => sample.label,
  isOwnLabel: (sample, label) => label === sample.label,
  labelFact: (sample) => sample.label && className(sample.label),
  viewable: decodes,
  takesLabel: decodes,
  suggests: () => true,
  actions: (sample, usual) => usual,
  duplicateCard: (sample) => sampleCard(sample, false),

  // The classes whose typical images stand beside a card, each with its caption.
  examples(sample) {
    const suggestion = suggestionFor(sample);
    const suggested = suggestion !== null && [`${percent(sample.suggested_prob)} sure it is`, suggestion];
    return [sample.label !== null && ["labelled", sample.label], suggested].filter(Boolean);
  },

  // The samples' labels after a person has chosen the class `name`, and whether the next card follows.
  labelsWith: (samples, name) => samples.map(() => name),
  choiceIsFinal: true,
  firstChoice: ({ sample, suggestion }) => suggestion ?? sample.label,

  // Whether Keep and Relabel record the label that an editor shows, once a person has changed it.
  keepsEdits: false,

  // What explains the colours on the card's image.
  legend: () => null,

  // Further controls on a card. A button named "act" with the value "name:X" chooses the class X.
  editor: () => null,
  paintEditor() {},

  // If an image has several rows: a button for one, on the enlarged image or in the list beside it.
  region: null,
  paintRegion() {},
};
