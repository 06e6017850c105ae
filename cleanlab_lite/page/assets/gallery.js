// The cards that are shown, and which of them the keys act on.
const NOTES = {
  audit: "Judge every image on its own. The scores are hidden, and every relabel or drop counts as an error.",
  doubtful: "These are not flagged, but are the likeliest of the rest to be wrong. Work through them until you stop finding errors.",
  unscored: "The scan could not score these labels, so any of them may be wrong.",
  selection: "What export writes if it selects this many, with those that add most first. After you keep or drop some, press Choose again.",
  clusters: "Groups of similar images, with the rejected ones in a red frame. Keep all and Drop all leave your single decisions as they are.",
};
const QUESTIONS = { confirm: labelled ? "Keep says that the label is right." : "Keep says that the image is wanted.", keep: "Keep says that this file stays, whatever the rules say." };

let filters = {};
let cards = [];
let current = 0;
let next = null;
let matches = 0;
let notesOnList = [];

// Why the current card is not one that the reviewer has chosen. No key decides on it until they do.
let unaimed = "";
const PLACE_IS_LOST = "The list has changed. Choose an image with a click or an arrow.";

// A search looks in every tab, whether decided or not.
function asked() {
  const { text, label, suggested_label: suggested, only, grid } = filters;
  const chosen = filters.view === "selection" ? { ...filters, state: "" } : filters;
  return { ...(text ? { view: "all", text, label: suggested ? "" : label, only } : chosen), limit: grid ? 120 : 60 };
}

const showsPair = () => Boolean(asked().suggested_label);
const viewInUse = () => views().find(({ name }) => name === asked().view) ?? { name: asked().view, keep: "confirm" };

// Clusters and the audit's sample are only ever shown whole.
const isWhole = (view) => ["clusters", "audit"].includes(view);

async function show(wanted, more = false, atLeast = 0) {
  const before = filters;
  filters = isWhole(wanted.view) && !wanted.text ? { ...wanted, only: "", label: "", suggested_label: "" } : wanted;
  const [isClusters, limit] = [asked().view === "clusters", Math.max(atLeast, asked().limit)];
  const found = isClusters ? { sets: [], next: null } : await backend.query({ ...asked(), limit, after: more ? next : 0 }).catch((error) => {
    filters = before;
    throw error;
  });
  const grouped = Boolean(viewInUse().grouped_by);
  const sets = isClusters
    ? data.clusters.map((cluster) => [clusterCard(cluster)])
    : found.sets.map((set) => set.map((sample) => (grouped ? task.duplicateCard(sample) : sampleCard(sample, true))));
  if (grouped) for (const set of sets) for (const each of set) each.set = set;
  if (!more) {
    [cards, current, anchor, unaimed] = [[], 0, null, ""];
    selected.clear();
  }
  [next, matches, notesOnList] = [found.next, found.total, found.warnings ?? []];
  cards.push(...sets.flat());
  await refresh().catch((error) => say(error.message));
  const nodes = sets.map((set) => (grouped ? element("div", { className: "duplicates" }, ...set.map(({ node }) => node)) : set[0].node));
  $("gallery")[more ? "append" : "replaceChildren"](...nodes);
  $("gallery").className = grouped ? "sets" : filters.grid && !isClusters ? "grid" : "";
  if (!more && !asked().state) current = Math.max(0, cards.findIndex((each) => !decisionOnCard(each)));
  paintFilters();
  paint();
}

// The selection and the current card, by name, so that they outlast a search or a reload.
const nameOfCard = ({ sample, cluster }) => sample?.id ?? cluster.number;

function rememberPlace() {
  const [here, picked] = [cards[current] && nameOfCard(cards[current]), [...selected].map(nameOfCard)];
  return { filters, here, picked, unaimed, count: cards.length, enlarged: $("viewer").open && viewed === cards[current], inViewer: $("viewer").open };
}

async function returnTo({ filters: wanted, here, picked, count, enlarged, inViewer, unaimed: reason }) {
  await show(wanted, false, count);
  const [names, place] = [new Set(picked), cards.findIndex((each) => nameOfCard(each) === here)];
  selectOnly(cards.filter((each) => names.has(nameOfCard(each))));
  current = Math.max(place, 0);
  const isLost = here !== undefined && (place < 0 || (inViewer && !enlarged));
  unaimed = isLost ? PLACE_IS_LOST : reason;
  paint();
  if (place > 0) cards[place].node.scrollIntoView({ block: "nearest" });
  if (enlarged && !isLost) await enlarge(cards[place]);
}

function noteOnView() {
  const [{ name, note, keep }, { text, label, cluster, only }] = [viewInUse(), asked()];
  if (name === "audit" && !status.audit) return "";
  const [shown, total] = [backend.shown(name), data.views.find((view) => view.name === name)?.total];
  const narrowed = text || label || cluster || only;
  return sentences(
    !showsPair() && (NOTES[name] ?? note),
    !showsPair() && name === "unlabeled" && pairsInView().length > 0 && "The sure suggestions come first, class by class. R accepts one. It is quicker to take a class at a time.",
    ...(name === "selection" ? notesOnList : []),
    !showsPair() && name !== "clusters" && cards.some((each) => allows(each, "keep")) && QUESTIONS[keep],
    shown < total && `To stay small, this page has the worst ${number(shown)} of these ${number(total)} and leaves out ${number(total - shown)}. ilfb review shows all.`,
    matches === 0 && (narrowed || asked().state === "decided" ? "Nothing here passes the filters." : "Nothing here is left to decide."),
    narrowed && matches > 0 && `${number(matches)} found${text ? " in all tabs" : ""}${next === null ? "" : `, and ${number(cards.length)} shown`}.`,
  );
}

function paint() {
  cards.forEach((each, place) => {
    const [{ node, sample, cluster }, line] = [each, decisionOnCard(each)];
    node.dataset.decision = line?.decision ?? "";
    node.firstChild.textContent = spokenDecision(line);
    node.classList.toggle("current", place === current);
    node.querySelector(".pick").ariaChecked = node.classList.toggle("selected", selected.has(each));
    if (cluster) return paintCluster(each);
    node.querySelector("[value=clear]").disabled = !samplesOf(each).some(decisionOn);
    node.querySelector(".fate").textContent = fateOf(each, each.set);
    task.paintEditor(node, sample);
  });
  $("more").hidden = next === null;
  $("note").textContent = noteOnView();
  paintProgress();
  paintPairs();
  paintSelection();
  if ($("viewer").open) paintViewer();
}

function paintCluster({ node, cluster }) {
  const [meter, kept] = [node.querySelector(".meter"), status.kept[cluster.number]];
  meter.textContent = `${number(kept)} of ${number(cluster.size)} kept`;
  meter.style.setProperty("--share", `${(100 * kept) / cluster.size}%`);
}

// The current card has the focus, so that what looks chosen is what the keys act on.
let isMovingFocus = false;

function focusCurrent() {
  isMovingFocus = true;
  ($("viewer").open ? $("about") : (cards[current]?.node ?? document.activeElement)).focus({ preventScroll: true });
  isMovingFocus = false;
}

// A page that scrolls after a click would put another card under the pointer.
async function moveTo(place, scrolls = true) {
  if (place >= cards.length - 3 && next !== null) await show(filters, true);
  [current, unaimed] = [Math.max(0, Math.min(place, cards.length - 1)), ""];
  if ($("viewer").open) await enlarge(cards[current]);
  paint();
  if (scrolls) cards[current]?.node.scrollIntoView({ block: "nearest" });
  if (!document.activeElement.matches("input, select")) focusCurrent();
}

function inSight({ node }) {
  const { top, bottom } = (node.querySelector(".picture, .strip") ?? node).getBoundingClientRect();
  const middle = (top + bottom) / 2;
  return middle > Math.max(document.querySelector("nav").getBoundingClientRect().bottom, 0) && middle < innerHeight;
}

// The card above or below the current one.
function placeInLine(direction) {
  const box = (place) => cards[place]?.node.getBoundingClientRect();
  const from = box(current);
  let place = current;
  while (box(place) && Math.abs(box(place).top - from.top) < 20) place += direction;
  const top = box(place)?.top;
  const away = (at) => Math.abs(box(at).left - from.left);
  while (box(place) && box(place + direction)?.top === top && away(place + direction) < away(place)) place += direction;
  return box(place) ? place : current;
}
