Object.assign(task, {
  noun: "box",
  rowNoun: "row",
  leftOut: "broken boxes. Undecided suspects stay.",
  takesLabel: (sample) => decodes(sample) && Boolean(sample.box),

  // A broken box has no pixels of its own, but its image can still be shown.
  viewable: (sample) => decodes(sample) || (sample.status === "unreadable" && sample.issues.includes("broken_box")),

  // Among duplicates, the first box of an image stands for the whole image.
  duplicateCard(sample) {
    const facts = factsOf({ ...sample, inlier_prob: null, label: plural(sample.box ? sample.siblings.length : 0, "box") }, true);
    const whole = zoomable(backend.fullImage(sample.row) || "", sample.image_id);
    const content = [whole, element("div", { className: "name" }, sample.image_id), facts, element("b", { className: "fate" })];
    return { ...card(false, [["Drop image", "drop"], ["Clear", "clear"]], ...content), sample, suggestion: null, rows: sample.siblings };
  },

  fates(samples) {
    const dropped = samples.map(({ siblings }) => siblings.every((each) => decisionOn(each)?.decision === "drop"));
    const tested = samples.some((each, at) => each.held_out && !dropped[at]);
    return samples.map((each, at) => (dropped[at] ? "Export drops it" : each.held_out ? "Stays" : tested ? "Export drops it: it leaks" : ""));
  },
});
