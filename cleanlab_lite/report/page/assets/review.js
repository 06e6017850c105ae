// Views, filters and keys.
const $ = (id) => document.getElementById(id);
const decisions = new Decisions(data.key);
const views = [...data.views];
if (data.clusters.length) views.unshift({ name: "clusters", title: "Clusters", total: data.clusters.length });

let view = views[0];
let cards = [];
let current = 0;

const pairOf = (row) => JSON.stringify([data.cards[row].label, data.cards[row].suggested_label]);

function show(next, pair = "") {
  view = next;
  $("pairs").hidden = view.name !== "label";
  $("pairs").value = pair;
  for (const button of $("views").children) button.ariaPressed = button.value === view.name;
  const sets = view.sets
    ? view.sets
        .filter(([row]) => !pair || pairOf(row) === pair)
        .map((rows) => rows.map((row) => sampleCard(row, rows.length === 1)))
    : data.clusters.map((cluster) => [clusterCard(cluster)]);
  const together = (set) => element("div", { className: "copies" }, ...set.map(({ node }) => node));
  $("gallery").replaceChildren(...sets.map((set) => (set.length > 1 ? together(set) : set[0].node)));
  $("note").textContent = leftOut();
  cards = sets.flat();
  current = 0;
  paint();
}

function leftOut() {
  if (!view.sets) {
    const listed = data.clusters[0].members.length;
    return listed ? "" : "This corpus is too large to list here, so clusters cannot be decided whole. Use --like to choose a group.";
  }
  if (view.name === "doubtful") return "These are not flagged, but are the likeliest of the rest to be wrong. Work through them until you stop finding errors.";
  const shown = view.sets.flat().length;
  if (shown === view.total) return "";
  return `To stay small, this page has the worst ${number(shown)} of these ${number(view.total)} and leaves out ${number(view.total - shown)}. All are in report.parquet.`;
}

function paint() {
  cards.forEach(({ node, samples }, place) => {
    const made = samples.map((sample) => decisions.of(sample));
    const shared = made.every((line) => line?.decision === made[0]?.decision) ? made[0] : undefined;
    node.dataset.decision = shared?.decision ?? "";
    node.firstChild.textContent = shared?.label ? `→ ${shared.label}` : node.dataset.decision;
    node.classList.toggle("current", place === current);
  });
  const warning = decisions.stored ? "" : ". This browser cannot keep them: save before you leave";
  $("tally").textContent = `${number(decisions.size)} decided${warning}`;
  $("undo").disabled = !decisions.canUndo;
}

function moveTo(place) {
  current = Math.max(0, Math.min(place, cards.length - 1));
  paint();
  cards[current]?.node.scrollIntoView({ block: "nearest" });
}

function moveByLine(direction) {
  const from = cards[current].node.getBoundingClientRect();
  const box = (place) => cards[place]?.node.getBoundingClientRect();
  let place = current;
  while (box(place) && Math.abs(box(place).top - from.top) < 20) place += direction;
  const top = box(place)?.top;
  const away = (at) => Math.abs(box(at).left - from.left);
  while (box(place) && box(place + direction)?.top === top && away(place + direction) < away(place)) place += direction;
  moveTo(place);
}

function act(action, label = cards[current]?.suggestion) {
  const here = cards[current];
  if (!here?.actions.includes(action === "relabel" ? "choose" : action)) return;
  if (action === "choose" || (action === "relabel" && label === null)) {
    $("chosen").value = here.suggestion ?? here.samples[0].label;
    $("chooser").returnValue = "";
    $("chooser").showModal();
    return;
  }
  const place = { view, pair: $("pairs").value, current };
  decisions.make(here.samples, action, action === "relabel" ? label : "", place);
  moveTo(current + 1);
}

function undo() {
  const place = decisions.undo();
  if (!place) return;
  if (place.view !== view || place.pair !== $("pairs").value) show(place.view, place.pair);
  moveTo(place.current);
}

function save() {
  const file = new Blob(["\ufeff", decisions.csv(data.header)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}

const KEYS = new Map(Object.entries({
  arrowleft: () => moveTo(current - 1),
  arrowright: () => moveTo(current + 1),
  arrowup: () => moveByLine(-1),
  arrowdown: () => moveByLine(1),
  k: () => act("keep"),
  r: () => act("relabel"),
  l: () => act("choose"),
  d: () => act("drop"),
  u: undo,
  s: save,
}));

function start() {
  for (const each of views) {
    const title = !labelled && each.name === "outlier" ? "Rejected" : each.title;
    const onclick = () => show(each);
    $("views").append(element("button", { value: each.name, onclick }, `${title} ${number(each.total)}`));
  }
  const suspects = views.find(({ name }) => name === "label");
  const pairs = [...Map.groupBy(suspects?.sets.flat() ?? [], pairOf)].sort((a, b) => b[1].length - a[1].length);
  $("pairs").append(
    new Option("All class pairs", ""),
    ...pairs.map(([pair, rows]) => new Option(`${JSON.parse(pair).join(" → ")} (${rows.length})`, pair)),
  );
  $("pairs").onchange = ({ target }) => {
    show(suspects, target.value);
    target.blur();
  };
  for (const button of document.querySelectorAll("#confusion button")) {
    button.onclick = () => {
      show(suspects, JSON.stringify([button.dataset.label, button.dataset.suggested]));
      moveTo(0);
    };
  }
  $("chosen").append(...data.classes.map((name) => new Option(name, name)));
  $("chooser").onclose = ({ target }) => target.returnValue && act("relabel", $("chosen").value);
  $("gallery").onclick = ({ target }) => {
    const place = cards.findIndex(({ node }) => node.contains(target));
    if (place >= 0) moveTo(place);
    if (target.name === "act") act(target.value);
  };
  $("undo").onclick = undo;
  $("save").onclick = save;
  document.onkeydown = (event) => {
    const busy = $("chooser").open || event.target.matches("select");
    const run = KEYS.get(event.key.toLowerCase());
    if (!run || busy || !cards.length || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    run();
  };
  if (view) show(view);
  else $("note").textContent = "No image is flagged. That does not show that all of them are good.";
  paint();
}

start();
