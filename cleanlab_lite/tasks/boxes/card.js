const isBroken = (sample) => sample.issues.includes("broken_box") || !decodes(sample);
const isProposed = (sample) => sample.issues.includes("missing_box");

function placed(node, shares) {
  const [left, top, right, bottom] = shares.map((share) => 100 * share);
  node.style.cssText = `--left: ${left}%; --top: ${top}%; --width: ${right - left}%; --height: ${bottom - top}%`;
  node.classList.toggle("high", top < 4);
  return node;
}

Object.assign(task, {
  noun: "box",
  rowNoun: "row",
  onSuspects: "Undecided suspects stay.",
  takesLabel: (sample) => decodes(sample) && Boolean(sample.box),

  // A loose box is not offered another class as well, unless that is in doubt too.
  suggests: ({ suggested_box: loose, issues }) => !loose || issues.includes("label"),

  actions(sample, usual) {
    if (isProposed(sample)) return usual.map(([name, value]) => [{ relabel: "Add", drop: "Reject" }[value] ?? name, value]);
    return sample.suggested_box ? usual.toSpliced(1, 0, ["Adjust", "adjust"]) : usual;
  },

  // On the enlarged image: where the detector would put the box that is being looked at.
  paintEditor(node, { suggested_box: corners, image_size: size }) {
    const canvas = node === $("about") && $("stage").querySelector(".canvas");
    if (!canvas) return;
    canvas.querySelector(".suggested")?.remove();
    if (corners && viewed.siblings === undefined) canvas.append(placed(element("div", { className: "suggested" }), corners.map((pixels, at) => pixels / size[at % 2])));
  },

  // A broken box has no pixels of its own, but its image can still be shown.
  viewable: (sample) => decodes(sample) || (sample.status === "unreadable" && sample.issues.includes("broken_box")),

  // Among duplicates, the first box of an image stands for the whole image.
  duplicateCard(sample) {
    const facts = factsOf({ ...sample, inlier_prob: null, label: plural(sample.box ? sample.siblings.filter(({ id }) => !/#p\d+$/.test(id)).length : 0, "box") }, true);
    const whole = element("div", { className: "pictures" }, picture(sample, backend.wholeImage(sample), "no image"));
    const content = [whole, element("div", { className: "name" }, sample.image_id), facts, element("b", { className: "fate" })];
    return { ...card(false, [["Drop image", "drop"], ["Clear", "clear"]], ...content), sample, suggestion: null, siblings: sample.siblings };
  },

  region(sample, inList) {
    const button = actionButton(element("span"), `region:${sample.row}`, { className: inList ? "" : "box", tabIndex: inList ? 0 : -1 });
    return inList ? button : placed(button, sample.outline);
  },

  paintRegion(button, sample, isViewed) {
    const line = decisionOn(sample);
    const doubt = isBroken(sample) ? "broken" : isProposed(sample) ? "proposed" : sample.suspect ? "suspect" : "";
    const name = className(sample.label ?? (isProposed(sample) && sample.suggested_label ? sample.suggested_label : "no class"));
    button.dataset.state = line?.decision ?? doubt;
    button.firstChild.textContent = sentences(sample.id.slice(sample.image_id.length + 1), name, doubt && (!line || isBroken(sample)) && `(${doubt})`, spokenDecision(line));
    button.title = sample.detail ?? "";
    button.ariaCurrent = isViewed;
  },
});
