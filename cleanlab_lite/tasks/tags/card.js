// Lists of tags. As a label, a list is its JSON text.
const asLabel = (tags) => JSON.stringify([...new Set(tags)].sort());

// A loaded file may have a list as it was typed.
function parsedTags(label) {
  try {
    return [...JSON.parse(label)].map(String);
  } catch {
    return label.split(/\s*[|;,]\s*/).filter(Boolean);
  }
}

const tagsNow = (sample) => (decisionOn(sample)?.label ? parsedTags(decisionOn(sample).label) : (sample.labels ?? []));

// The tag is added to all of the samples, or removed if all have it.
function withTag(samples, tag) {
  const removes = samples.every((sample) => tagsNow(sample).includes(tag));
  return samples.map((sample) => asLabel(removes ? tagsNow(sample).filter((each) => each !== tag) : [...tagsNow(sample), tag]));
}

function tagChanges({ labels, suggested_labels: suggested }) {
  const only = (these, others, role) => (these ?? []).filter((tag) => !others?.includes(tag)).map((tag) => [role, tag]);
  return suggested ? [...only(suggested, labels, "may lack"), ...only(labels, suggested, "may not be")] : [];
}

// With many tags, only those in question get a button. The rest are under Other.
function tagButtons(sample) {
  const own = [...(sample.labels ?? []), ...(sample.suggested_labels ?? []), ...tagsNow(sample)];
  const names = [...new Set(data.classes.length > 12 ? own : [...data.classes, ...own])].sort();
  const doubted = tagChanges(sample).map(([, tag]) => tag);
  return names.map((tag) => {
    const ariaPressed = String(tagsNow(sample).includes(tag));
    return actionButton(tag, `name:${tag}`, { ariaPressed, className: doubted.includes(tag) ? "doubted" : "" });
  });
}

Object.assign(task, {
  namesIn: (label) => (label ? parsedTags(label) : []),
  spoken: (label) => parsedTags(label).join(", ") || "no tags",
  isOwnLabel: (sample, label) => Boolean(sample.labels) && asLabel(parsedTags(label)) === asLabel(sample.labels),
  labelFact: () => null,
  examples: (sample) => tagChanges(sample).slice(0, 2),
  labelsWith: withTag,
  keepsEdits: true,
  firstChoice: (card, classes) => classes[0],
  choiceIsFinal: false,
  editor: () => element("div", { className: "tags" }),

  paintEditor(node, sample) {
    const tags = node.querySelector(".tags");
    if (!tags || tags.dataset.shown === asLabel(tagsNow(sample))) return;
    tags.dataset.shown = asLabel(tagsNow(sample));
    const focused = tags.contains(document.activeElement) && document.activeElement.value;
    tags.replaceChildren(...tagButtons(sample));
    if (focused) ([...tags.children].find(({ value }) => value === focused) ?? node).focus({ preventScroll: true });
  },
});
