// Cards for samples, sets of duplicates and clusters.
const typical = new Map(data.typical);
const image = (src, className, alt = "") => element("img", { src, className, alt, loading: "lazy", draggable: false });

// Each of `examples` has a row, and may have a title and be marked as rejected.
function strip(examples) {
  const shown = examples.filter(({ row }) => backend.preview(row));
  const images = shown.map(({ row, title = "", rejected }) => Object.assign(image(backend.preview(row), rejected ? "rejected" : "", title), { title }));
  return element("div", { className: "strip" }, ...images);
}

// Under each fault of the whole set, the images that show it.
function showSetIssues() {
  const homes = document.querySelectorAll(".set-issue .examples");
  const group = ([caption, rows]) => element("div", {}, faint(caption), strip(rows.map((row) => ({ row }))));
  data.set_issues.forEach((groups, at) => homes[at].append(...groups.filter(([, rows]) => rows.some((row) => backend.preview(row))).map(group)));
}

function classExamples(role, name) {
  const title = element("div", { className: "name" }, faint(`${role} `), element("b", {}, className(name)));
  return element("div", {}, title, strip((typical.get(name) ?? []).map((row) => ({ row }))));
}

const neighboursOf = (sample) => sample.neighbours.filter(({ row }) => backend.preview(row));

function neighbours(sample) {
  const title = ({ label, off_topic }) => [label && task.spoken(label), off_topic && (labelled ? "off-topic" : "rejected")].filter(Boolean).join(", ");
  const examples = neighboursOf(sample).map((each) => ({ row: each.row, title: title(each), rejected: each.off_topic }));
  return examples.length > 0 && element("div", { className: "neighbours" }, faint("most like it"), strip(examples));
}

function suggestionFor(sample) {
  const { label, suggested_label: suggested, issues } = sample;
  return suggested !== label && !issues.includes("outlier") && task.suggests(sample) ? suggested : null;
}

const examplesFor = (sample) => element("div", { className: "classes" }, ...task.examples(sample).map((each) => classExamples(...each)), neighbours(sample));

function factsOf(sample, withLabel) {
  const size = sample.bytes >= 1e6 ? `${(sample.bytes / 1e6).toFixed(1)} MB` : `${(sample.bytes / 1e3).toFixed(1)} kB`;
  const facts = [
    withLabel && task.labelFact(sample),
    sample.split,
    sample.width && `${sample.width} × ${sample.height} px, ${size}`,
    sample.inlier_prob !== null && sample.status === "ok" && `${percent(sample.inlier_prob)} likely ${labelled ? "right" : "wanted"}`,
  ];
  return faint(facts.filter(Boolean).join(" · "), "detail");
}

function badges(sample) {
  const names = [sample.new && "new", sample.flagged && "newly flagged", !labelled && sample.suspect && "rejected"].filter(Boolean);
  return element("div", { className: "badges" }, ...names.map((name) => element("span", { className: name === "rejected" ? name : "" }, name)));
}

const actionButton = (name, value, more = {}) => element("button", { name: "act", value, ...more }, name);
const actionBar = (actions) => element("div", { className: "actions" }, ...actions.map(([name, value]) => actionButton(name, value)));

function card(wide, actions, ...content) {
  const pick = actionButton("", "pick", { className: "pick", role: "checkbox", ariaLabel: "Select", tabIndex: -1 });
  const properties = { className: wide ? "card wide" : "card", tabIndex: -1 };
  return { node: element("article", properties, element("span", { className: "stamp" }), pick, ...content, actionBar(actions)), actions };
}

function picture(sample, source, blank) {
  const shown = source ? image(source, "picture", sample.id) : element("div", { className: "picture" }, blank);
  shown.dataset.id = sample.id;
  const peek = actionButton("⤢", "enlarge", { className: "peek", title: "Enlarge", tabIndex: -1 });
  return element("div", { className: "frame" }, element("button", { className: "zoom", name: "act", value: "image", title: sample.id }, shown), badges(sample), peek);
}

const decodes = (sample) => ["ok", "unlabeled"].includes(sample.status);

// What can be decided on a sample, wherever it is shown.
function subjectOf(sample) {
  const [suggestion, takesLabel] = [suggestionFor(sample), labelled && task.takesLabel(sample)];
  const actions = [
    sample.status === "ok" && ["Keep", "keep"],
    takesLabel && suggestion !== null && ["Relabel", "relabel"],
    takesLabel && ["Other…", "choose"],
    ["Drop", "drop"],
    ["Clear", "clear"],
  ];
  return { sample, suggestion: takesLabel ? suggestion : null, actions: task.actions(sample, actions.filter(Boolean)) };
}

function sampleCard(sample, alone) {
  const [subject, readable] = [subjectOf(sample), task.takesLabel(sample)];
  const wide = alone && readable && (subject.suggestion !== null || (labelled && sample.blind) || neighboursOf(sample).length > 0 || task.examples(sample).length > 1);
  const shown = picture(sample, task.viewable(sample) && backend.preview(sample.row, sample.blind), readable ? "no image" : sample.status);
  const { node } = card(
    wide,
    subject.actions,
    element("div", { className: "pictures" }, shown, wide && examplesFor(sample)),
    task.legend(sample),
    readable && task.editor(sample),
    element("div", { className: "name" }, sample.id),
    factsOf(sample, !wide),
    alone && !(wide && sample.issues.every((issue) => issue === "label")) && faint(sample.detail, "detail"),
    element("b", { className: "fate" }),
  );
  return { ...subject, node };
}

function clusterCard(cluster) {
  const actions = [["Open", "open"], ["Keep all", "keep"], ["Drop all", "drop"], ["Clear", "clear"]];
  const examples = strip(cluster.examples.map(([row, rejected]) => ({ row, rejected, title: rejected ? "rejected" : "" })));
  const rejected = cluster.rejected > 0 && faint(`The scan rejects ${number(cluster.rejected)}.`, "detail");
  return { ...card(true, actions, element("div", { className: "meter" }), examples, rejected), cluster };
}

// The rows that a decision on a card is about. A cluster's are fetched when they are needed.
const samplesOf = ({ sample, siblings }) => siblings ?? (sample ? [sample] : []);
const allows = (subject, action) => subject.actions.some(([, value]) => value === action);

// A card of several rows is decided on once all of them are dropped.
function decisionOnCard(subject) {
  if (!subject.siblings) return subject.sample && decisionOn(subject.sample);
  return subject.siblings.every((each) => decisionOn(each)?.decision === "drop") ? { decision: "drop" } : undefined;
}

// Among duplicates every card says what export does. Any other says so only if it would surprise.
function fateOf(subject, set) {
  const dropped = ({ sample, siblings }) => {
    const found = (siblings ?? [sample]).map(({ row }) => states.get(row) ?? {});
    if (siblings && !found[0].gone) return undefined;
    return (found.find((each) => ["leak", "duplicate"].includes(each.dropped)) ?? found[0]).dropped;
  };
  const [{ sample }, reason, line] = [subject, dropped(subject), decisionOnCard(subject)];
  const because = { leak: ": it leaks", duplicate: ", and keeps a duplicate", conflict: ", and keeps a duplicate" }[reason];
  if (sample.blind || (!set && !(line && because))) return !reason && sample.repeats !== undefined ? "Stays, in place of the box that it repeats" : "";
  if (reason) return `Export drops it${because ?? ""}`;
  const isTested = set.length === 1 || set.some((each) => each.sample.held_out && !dropped(each));
  return !sample.held_out && isTested && sample.issues.includes("leak") ? "Stays, and still leaks" : "Stays";
}
