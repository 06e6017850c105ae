// What is shown, and the decisions on it.
const views = [...data.views];
if (data.clusters.length) {
  views.splice(views[0].name === "audit" ? 1 : 0, 0, { name: "clusters", title: "Clusters", total: data.clusters.length });
}
const NOTES = {
  audit: "A random sample, shown without scores. Judge every image on its own, then run ilfb audit again.",
  doubtful: "These are not flagged, but are the likeliest of the rest to be wrong. Work through them until you stop finding errors.",
  unscored: "The scan could not score these labels, so any of them may be wrong.",
  clusters: "Groups of similar images. Keep all and Drop all leave your single decisions as they are.",
};
const history = [];
let filters = {};
let cards = [];
let duplicateSets = [];
let current = 0;
let next = null;
let status = {};

// Keys can come faster than the answers, so each action waits for the one before.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work).catch((error) => say(error.message)));
const say = (text) => ($("message").textContent = text);

async function show(wanted, more = false) {
  const clusters = wanted.view === "clusters";
  const found = clusters ? { sets: [], next: null } : await backend.query({ ...wanted, after: more ? next : 0 });
  if (!more) [cards, duplicateSets, current] = [[], [], 0];
  [filters, next] = [wanted, found.next];
  const sets = clusters
    ? data.clusters.map((cluster) => [clusterCard(cluster)])
    : found.sets.map((set) => set.map((sample) => (set.length === 1 ? sampleCard(sample, true) : task.duplicateCard(sample))));
  const nodes = sets.map((set) => (set.length > 1 ? element("div", { className: "copies" }, ...set.map(({ node }) => node)) : set[0].node));
  $("gallery")[more ? "append" : "replaceChildren"](...nodes);
  cards.push(...sets.flat());
  duplicateSets.push(...sets.filter((set) => set.length > 1));
  for (const button of $("views").children) button.ariaPressed = button.value === wanted.view;
  document.body.dataset.view = wanted.view;
  $("more").hidden = next === null;
  $("note").textContent = noteOn(wanted.view, found.total);
  if (!more && !wanted.state) current = Math.max(0, cards.findIndex(({ sample }) => !sample || !decisionOn(sample)));
  paint();
}

function noteOn(name, matches) {
  const { total, note } = views.find((view) => view.name === name);
  const shown = backend.shown(name);
  const narrowed = filters.text || filters.label || filters.cluster;
  return [
    NOTES[name] ?? note,
    shown < total && `To stay small, this page has the worst ${number(shown)} of these ${number(total)} and leaves out ${number(total - shown)}. ilfb review shows all.`,
    matches === 0 ? "Nothing here passes the filters." : narrowed && matches && `${number(matches)} found.`,
  ].filter(Boolean).join(" ");
}

function paint(latest = status) {
  status = latest;
  cards.forEach(({ node, sample, cluster }, place) => {
    const line = sample && decisionOn(sample);
    node.dataset.decision = line?.decision ?? "";
    node.firstChild.textContent = line?.label ? `→ ${task.spoken(line.label)}` : node.dataset.decision;
    node.classList.toggle("current", place === current);
    if (sample) task.paintEditor(node, sample);
    if (!cluster) return;
    const [meter, share] = [node.querySelector(".meter"), status.kept[cluster.number] / cluster.size];
    meter.textContent = `${number(status.kept[cluster.number])} of ${number(cluster.size)} kept`;
    meter.style.setProperty("--share", `${100 * share}%`);
  });
  for (const set of duplicateSets) {
    task.fates(set.map(({ sample }) => sample)).forEach((fate, at) => (set[at].node.querySelector(".fate").textContent = fate));
  }
  paintSummary();
}

function paintSummary() {
  const made = decidedLines();
  const relabelled = made.filter((line) => line.decision === "relabel").length;
  const total = views.at(-1).total;
  const others = views.filter(({ name }) => !["label", "outlier", "doubtful", "all", "clusters", "audit"].includes(name));
  $("tally").textContent = `${number(made.length)} decided${backend.unsaved ? ". This browser cannot keep them: save before you leave" : ""}`;
  $("undo").disabled = !history.length;
  $("todo").textContent = [
    status.audit && `Judge ${plural(status.audit, task.noun)} of the audit.`,
    status.audit === 0 && "The audit is judged: run ilfb audit again.",
    status.open ? `Review ${plural(status.open, labelled ? "suspect" : "rejected image")}, worst first.` : "No flagged image is undecided. That does not show that the rest are good.",
    others.length && `Also look at the ${others.length > 1 ? "tabs" : "tab"} ${others.map(({ title }) => title).join(", ")}.`,
  ].filter(Boolean).join(" ");
  $("plan").textContent =
    `Write about ${number(status.written)} of ${plural(total, task.rowNoun)}${relabelled ? `, ${number(relabelled)} with a new label` : ""}. ` +
    `It leaves out what you drop, extra duplicates, leaks, and ${task.leftOut}`;
}

async function moveTo(place) {
  if (place >= cards.length - 3 && next !== null) await show(filters, true);
  current = Math.max(0, Math.min(place, cards.length - 1));
  paint();
  cards[current]?.node.scrollIntoView({ block: "nearest" });
  if ($("viewer").open) enlarge();
}

function enlarge() {
  const { sample, actions } = cards[current];
  if (!sample) return;
  const source = task.viewable(sample) && backend.fullImage(sample.row);
  const shown = source ? image(source, "full", sample.id) : element("div", { className: "full" }, "no image");
  shown.onload = () => shown.classList.toggle("coarse", shown.naturalWidth < 100);
  const line = decisionOn(sample);
  const about = [element("b", { className: "name" }, sample.id), factsOf(sample, false), faint(sample.detail, "detail")];
  const decided = line && element("b", {}, `Decided: ${line.decision} ${line.label ? task.spoken(line.label) : ""}`);
  const bar = actionBar([...actions.filter(([, value]) => line || value !== "clear"), ["Close", "enlarge"]]);
  $("viewer").replaceChildren(shown, element("div", { className: "about" }, ...about, task.editor(sample), examplesFor(sample), decided, bar));
  task.paintEditor($("viewer"), sample);
  if (!$("viewer").open) $("viewer").showModal();
  bar.lastChild.focus();
}

// Only a tab that asks about the files records that a file stays. The others ask about its label.
const keepsFiles = () => views.find(({ name }) => name === filters.view).keep === "keep";

function lineFor({ id, sha256, label: given }, decision, label = "") {
  const invented = task.namesIn(label).some((name) => !data.classes.includes(name));
  return { id, sha256, decision, label, given_label: given ?? "", new_class: invented ? "yes" : "", label_only: label && !keepsFiles() ? "yes" : "" };
}

// Keeping a cluster overrules its rejections, for each image once.
async function clusterMembers(cluster, action) {
  const members = await backend.members(cluster.number);
  if (!members) throw new Error("This corpus is too large to decide on whole clusters here. Use ilfb review.");
  const undecided = members.filter((sample) => !decisionOn(sample));
  if (action === "drop") return undecided;
  const staying = members.filter((sample) => (decisionOn(sample) ? decisionOn(sample).decision !== "drop" : sample.exported));
  const taken = new Set(staying.map((sample) => sample.copy_group));
  return undecided.filter(({ suspect, copy_group: group }) => suspect && !(group && taken.has(group)) && taken.add(group));
}

async function decide(action, label, advance = Boolean(action)) {
  const { sample, cluster, rows } = cards[current];
  const samples = cluster ? await clusterMembers(cluster, action) : (rows ?? [sample]);
  const before = samples.map((each) => decisionOn(each) ?? lineFor(each, ""));
  const same = action === "relabel" && task.isOwnLabel(sample, label);
  const keep = keepsFiles() ? "keep" : "confirm";
  status = await backend.decide(samples.map((each) => (same || action === "keep" ? lineFor(each, keep) : lineFor(each, action, label))));
  history.push({ before, filters, name: sample && nameOf(sample), current });
  say("");
  await moveTo(current + (advance ? 1 : 0));
}

async function undo() {
  const last = history.at(-1);
  if (!last) return;
  status = await backend.decide(last.before);
  history.pop();
  if (last.filters !== filters) await show(last.filters);
  await moveTo(last.name ? cards.findIndex(({ sample }) => nameOf(sample) === last.name) : last.current);
}
