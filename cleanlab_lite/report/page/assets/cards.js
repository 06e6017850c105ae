// Cards for samples, sets of copies and clusters.
const typical = new Map(data.typical);
const faint = (text, className = "") => element("small", { className }, text);
const image = (src, className, alt = "") => element("img", { src, className, alt, loading: "lazy" });

function strip(rows) {
  return element("div", { className: "strip" }, ...rows.map(backend.picture).filter(Boolean).map((src) => image(src, "")));
}

function classExamples(role, name) {
  const title = element("div", { className: "name" }, faint(`${role} `), element("b", {}, name));
  return element("div", {}, title, strip(typical.get(name) ?? []));
}

function suggestionFor({ label, suggested_label: suggested, issues }) {
  return suggested !== label && !issues.includes("outlier") ? suggested : null;
}

function examplesFor(sample) {
  const suggestion = suggestionFor(sample);
  if (data.multi_label) return element("div", { className: "classes" }, ...tagChanges(sample).slice(0, 2).map((each) => classExamples(...each)));
  return element(
    "div",
    { className: "classes" },
    sample.label !== null && classExamples("labelled", sample.label),
    suggestion !== null && classExamples(`${percent(sample.suggested_prob)} sure it is`, suggestion),
  );
}

function factsOf(sample, withLabel) {
  const size = sample.bytes >= 1e6 ? `${(sample.bytes / 1e6).toFixed(1)} MB` : `${(sample.bytes / 1e3).toFixed(1)} kB`;
  const facts = [
    withLabel && !data.multi_label && sample.label,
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

// Among copies, the first box of a picture stands for the whole picture.
function pictureCard(sample) {
  const source = backend.fullPicture(sample.row);
  const picture = element("button", { className: "zoom", name: "act", value: "enlarge", title: "Enlarge" }, image(source || "", "picture", sample.image_id));
  const facts = factsOf({ ...sample, inlier_prob: null, label: plural(sample.box ? sample.siblings.length : 0, "box") }, true);
  const content = [picture, element("div", { className: "name" }, sample.image_id), facts, element("b", { className: "fate" })];
  return { ...card(false, [["Drop image", "drop"], ["Clear", "clear"]], ...content), sample, suggestion: null, rows: sample.siblings };
}

// A broken box has no pixels of its own, but its picture can still be shown.
const viewable = (sample) => ["ok", "unlabeled"].includes(sample.status) || (data.has_boxes && sample.status === "unreadable" && sample.issues.includes("broken_box"));

function sampleCard(sample, alone) {
  if (data.has_boxes && !alone) return pictureCard(sample);
  const suggestion = suggestionFor(sample);
  const readable = ["ok", "unlabeled"].includes(sample.status) && (!data.has_boxes || Boolean(sample.box));
  const wide = alone && readable && labelled && Boolean(suggestion !== null || sample.blind);
  const source = viewable(sample) && backend.picture(sample.row);
  const picture = source
    ? element("button", { className: "zoom", name: "act", value: "enlarge", title: "Enlarge" }, image(source, "picture", sample.id))
    : element("div", { className: "picture" }, readable ? "no image" : sample.status);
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
    element("div", { className: "pictures" }, picture, wide && examplesFor(sample)),
    data.multi_label && readable && element("div", { className: "tags" }),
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

// What export does with each of a picture's copies. report/cleaning/copies.py has the same rules.
function fates(samples) {
  const made = (sample) => decisionOn(sample)?.decision;
  if (data.has_boxes) {
    const dropped = samples.map(({ siblings }) => siblings.every((each) => made(each) === "drop"));
    const tested = samples.some((each, at) => each.held_out && !dropped[at]);
    return samples.map((each, at) => (dropped[at] ? "Export drops it" : each.held_out ? "Stays" : tested ? "Export drops it: it leaks" : ""));
  }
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
