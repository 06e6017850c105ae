// One image, enlarged. If it has several rows, such as boxes, any of them can be decided on.
const VIEWER_BUTTONS = [["Keep", "keep"], ...(data.views.some(({ name }) => name === "loose_box") ? [["Adjust", "adjust"]] : []), ...(data.takes_labels ? [["Relabel", "relabel"], ["Other…", "choose"]] : []), ["Drop", "drop"], ["Clear", "clear"], ["Close", "enlarge"]];
let viewed = null;
let regions = [];

async function enlarge(subject) {
  const { sample } = subject ?? {};
  if (!sample) return;
  const source = task.viewable(sample) && backend.fullImage(sample);
  regions = source && task.region ? await backend.regions(sample) : [];
  if (regions.length) await refresh();
  const shown = source ? element("img", { src: source, className: "full", alt: sample.id }) : element("div", { className: "full" }, "no image");
  // Small regions lie on top, so that each can be clicked.
  const area = ({ outline: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  const outlined = regions.filter(({ outline }) => outline).sort((one, other) => area(other) - area(one));
  const canvas = element("div", { className: "canvas" }, shown, ...outlined.map((each) => task.region(each)));
  shown.onload = () => {
    shown.classList.toggle("coarse", shown.naturalWidth < 100);
    canvas.style.setProperty("--ratio", shown.naturalWidth / shown.naturalHeight);
    canvas.classList.add("loaded");
  };
  $("stage").replaceChildren(canvas);
  if (!$("viewer").open) answerOf($("viewer"));
  describe(subject);
}

function describe(subject) {
  const { sample, actions, siblings } = (viewed = subject);
  const about = siblings
    ? [element("b", { className: "name" }, sample.image_id)]
    : [element("b", { className: "name" }, sample.id), factsOf(sample, false), faint(sample.detail, "detail"), task.legend(sample), task.editor(sample), examplesFor(sample)];
  const listed = regions.length > 1 && element("div", { className: "regions" }, ...regions.map((each) => task.region(each, true)));
  // Each button has its place, whichever of them the image allows.
  const names = new Map(actions.map(([name, value]) => [value, name]));
  const buttons = VIEWER_BUTTONS.map(([name, value]) => actionButton(names.get(value) ?? name, value, { disabled: value !== "enlarge" && !names.has(value) }));
  const bar = element("div", { className: "actions" }, ...buttons);
  $("about").replaceChildren(...[bar, element("b", { className: "verdict" }), ...about, listed].filter(Boolean));
  $("about").focus({ preventScroll: true });
  paintViewer();
}

function viewRegion(row) {
  const own = cards[current];
  unaimed = "";
  describe(own.sample.row === row && !own.siblings ? own : subjectOf(regions.find((each) => each.row === row)));
}

function paintViewer() {
  const line = decisionOnCard(viewed);
  const verdict = [line && `Decided: ${spokenDecision(line)}.`, selected.has(viewed) && "Selected.", fateOf(viewed, viewed.set)];
  $("about").querySelector(".verdict").textContent = sentences(...verdict);
  $("about").querySelector("[value=clear]").disabled = !samplesOf(viewed).some(decisionOn);
  task.paintEditor($("about"), viewed.sample);
  for (const each of regions) {
    for (const node of $("viewer").querySelectorAll(`[value="region:${each.row}"]`)) task.paintRegion(node, each, !viewed.siblings && each.row === viewed.sample.row);
  }
}
