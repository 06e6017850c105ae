// Cards for samples and clusters. Users' text only ever enters the page as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const typical = new Map(data.typical);
const labelled = data.classes.length > 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(share < 0.1 || (share > 0.9 && share < 1) ? 1 : 0)}%`;
const line = (...parts) => {
  const made = element("div", { className: "line" }, ...parts);
  return Object.assign(made, { title: made.textContent });
};
const faint = (text) => element("small", {}, text);

function strip(rows) {
  const shown = rows.filter((row) => data.pictures[row]);
  const pictures = shown.map((row) => element("img", { src: data.pictures[row], alt: "" }));
  return element("div", { className: "strip" }, ...pictures);
}

function classExamples(role, name) {
  const title = line(faint(`${role} `), element("b", {}, name));
  return element("div", { className: "line" }, title, strip(typical.get(name) ?? []));
}

function card(samples, suggestion, wide, actions, ...content) {
  const buttons = actions.map(([name, value]) => element("button", { name: "act", value }, name));
  const node = element(
    "article",
    { className: wide ? "card wide" : "card" },
    element("span", { className: "stamp" }),
    ...content,
    element("div", { className: "actions" }, ...buttons),
  );
  return { node, samples, suggestion, actions: actions.map(([, value]) => value) };
}

function sampleCard(row, withExamples) {
  const sample = data.cards[row];
  const { label, suggested_label: suggested } = sample;
  const suggestion = suggested !== label && !sample.issues.includes("outlier") ? suggested : null;
  const readable = ["ok", "unlabeled"].includes(sample.status);
  const wide = withExamples && suggestion !== null;
  const picture = data.pictures[row]
    ? element("img", { className: "picture", src: data.pictures[row], alt: sample.id })
    : element("div", { className: "picture" }, readable ? "no image" : sample.status);
  const examples = wide && element(
    "div",
    { className: "classes" },
    label !== null && classExamples("labelled", label),
    classExamples(`${percent(sample.suggested_prob)} sure it is`, suggestion),
  );
  const facts = [
    !wide && label,
    sample.split,
    sample.inlier_prob !== null && `inlier ${percent(sample.inlier_prob)}`,
  ];
  const actions = [
    sample.status === "ok" && ["Keep", "keep"],
    wide && ["Relabel", "relabel"],
    readable && labelled && ["Other…", "choose"],
    readable && ["Drop", "drop"],
  ];
  const onlyLabel = wide && sample.issues.every((issue) => issue === "label");
  return card(
    [sample],
    suggestion,
    wide,
    actions.filter(Boolean),
    element("div", { className: "pictures" }, picture, examples),
    line(sample.id),
    line(faint(facts.filter(Boolean).join(" · "))),
    !onlyLabel && element("small", { className: "detail" }, sample.detail),
  );
}

function clusterCard({ size, kept, examples, members }) {
  const bar = element("div", { className: "meter" }, `${percent(kept / size)} kept of ${number(size)}`);
  bar.style.cssText = `--share: ${(100 * kept) / size}%; width: 100%; margin-bottom: 6px; padding: 2px 6px`;
  const actions = members.length ? [["Keep all", "keep"], ["Drop all", "drop"]] : [];
  const samples = members.map(([id, sha256]) => ({ id, sha256 }));
  return card(samples, null, true, actions, bar, strip(examples));
}
