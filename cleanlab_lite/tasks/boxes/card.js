const isBroken = (sample) => sample.issues.includes("broken_box") || !decodes(sample);

Object.assign(task, {
  noun: "box",
  rowNoun: "row",
  onSuspects: "Undecided suspects stay.",
  takesLabel: (sample) => decodes(sample) && Boolean(sample.box),

  // A broken box has no pixels of its own, but its image can still be shown.
  viewable: (sample) => decodes(sample) || (sample.status === "unreadable" && sample.issues.includes("broken_box")),

  // Among duplicates, the first box of an image stands for the whole image.
  duplicateCard(sample) {
    const facts = factsOf({ ...sample, inlier_prob: null, label: plural(sample.box ? sample.siblings.length : 0, "box") }, true);
    const whole = element("div", { className: "pictures" }, picture(sample, backend.wholeImage(sample), "no image"));
    const content = [whole, element("div", { className: "name" }, sample.image_id), facts, element("b", { className: "fate" })];
    return { ...card(false, [["Drop image", "drop"], ["Clear", "clear"]], ...content), sample, suggestion: null, siblings: sample.siblings };
  },

  region(sample, inList) {
    const button = actionButton(element("span"), `region:${sample.row}`, { className: inList ? "" : "box", tabIndex: inList ? 0 : -1 });
    if (inList) return button;
    const [left, top, right, bottom] = sample.outline.map((share) => 100 * share);
    button.style.cssText = `--left: ${left}%; --top: ${top}%; --width: ${right - left}%; --height: ${bottom - top}%`;
    button.classList.toggle("high", top < 4);
    return button;
  },

  paintRegion(button, sample, isViewed) {
    const line = decisionOn(sample);
    const doubt = isBroken(sample) ? "broken" : sample.suspect ? "suspect" : "";
    const name = sample.label === null ? "no class" : className(sample.label);
    button.dataset.state = line?.decision ?? doubt;
    button.firstChild.textContent = sentences(sample.id.slice(sample.image_id.length + 1), name, doubt && (!line || isBroken(sample)) && `(${doubt})`, spokenDecision(line));
    button.title = sample.detail ?? "";
    button.ariaCurrent = isViewed;
  },
});
