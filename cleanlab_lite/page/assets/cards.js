// Cards for samples, sets of duplicates and clusters.
const typical = new Map(data.typical);
const faint = (text, className = "") => element("small", { className }, text);
const image = (src, className, alt = "") => element("img", { src, className, alt, loading: "lazy" });

function strip(rows) {
  return element("div", { className: "strip" }, ...rows.map(backend.preview).filter(Boolean).map((src) => image(src, "")));
}

function classExamples(role, name) {
  const title = element("div", { className: "name" }, faint(`${role} `), element("b", {}, name));
  return element("div", {}, title, strip(typical.get(name) ?? []));
}

function suggestionFor({ label, suggested_label: suggested, issues }) {
  return suggested !== label && !issues.includes("outlier") ? suggested : null;
}

const examplesFor = (sample) => element("div", { className: "classes" }, ...task.examples(sample).map((each) => classExamples(...each)));

function factsOf(sample, withLabel) {
  const size = sample.bytes >= 1e6 ? `${(sample.bytes / 1e6).toFixed(1)} MB` : `${(sample.bytes / 1e3).toFixed(1)} kB`;
  const facts = [
    withLabel && task.labelFact(sample),
    sample.split,
    sample.width && `${sample.width} × ${sample.height} px, ${size}`,
    sample.inlier_prob !== null && `${percent(sample.inlier_prob)} likely ${labelled ? "right" : "wanted"}`,
  ];
  return faint(facts.filter(Boolean).join(" · "), "detail");
}

const actionBar = (actions) =>
  element("div", { className: "actions" }, ...actions.map(([name, value]) => element("button", { name: "act", value }, name)));

function card(wide, actions, ...content) {
  const node = element("article", { className: wide ? "card wide" : "card" }, element("span", { className: "stamp" }), ...content, actionBar(actions));
  return { node, actions };
}

const zoomable = (source, name) => element("button", { className: "zoom", name: "act", value: "enlarge", title: "Enlarge" }, image(source, "picture", name));
const decodes = (sample) => ["ok", "unlabeled"].includes(sample.status);

function sampleCard(sample, alone) {
  const suggestion = suggestionFor(sample);
  const readable = task.takesLabel(sample);
  const wide = alone && readable && labelled && Boolean(suggestion !== null || sample.blind);
  const source = task.viewable(sample) && backend.preview(sample.row);
  const shown = source ? zoomable(source, sample.id) : element("div", { className: "picture" }, readable ? "no image" : sample.status);
  const actions = [
    sample.status === "ok" && ["Keep", "keep"],
    wide && suggestion !== null && ["Relabel", "relabel"],
    readable && labelled && ["Other…", "choose"],
    ["Drop", "drop"],
    ["Clear", "clear"],
  ];
  const made = card(
    wide,
    actions.filter(Boolean),
    element("div", { className: "pictures" }, shown, wide && examplesFor(sample)),
    readable && task.editor(sample),
    element("div", { className: "name" }, sample.id),
    factsOf(sample, !wide),
    alone && !(wide && sample.issues.every((issue) => issue === "label")) && faint(sample.detail, "detail"),
    !alone && element("b", { className: "fate" }),
  );
  return { ...made, sample, suggestion };
}

function clusterCard(cluster) {
  const actions = [["Open", "open"], ["Keep all", "keep"], ["Drop all", "drop"]];
  return { ...card(true, actions, element("div", { className: "meter" }), strip(cluster.examples)), cluster };
}

