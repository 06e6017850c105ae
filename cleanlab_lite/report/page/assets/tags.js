// Lists of tags. As a label, a list is its JSON text.
const asLabel = (tags) => JSON.stringify([...new Set(tags)].sort());
const spoken = (label) => (data.multi_label && label ? parsedTags(label).join(", ") || "no tags" : label);

// A loaded file may have a list as it was typed.
function parsedTags(label) {
  try {
    return [...JSON.parse(label)].map(String);
  } catch {
    return label.split(/\s*[|;,]\s*/).filter(Boolean);
  }
}

const tagsNow = (sample) => (decisionOn(sample)?.label ? parsedTags(decisionOn(sample).label) : (sample.labels ?? []));
const toggled = (tags, tag) => (tags.includes(tag) ? tags.filter((each) => each !== tag) : [...tags, tag]);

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
    return element("button", { name: "act", value: `tag:${tag}`, ariaPressed, className: doubted.includes(tag) ? "doubted" : "" }, tag);
  });
}
