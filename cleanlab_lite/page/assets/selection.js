// Selecting many cards, and settling one pair of classes by its exceptions.
const selected = new Set();
let anchor = null;

function toggle(place) {
  if (!selected.delete(cards[place])) selected.add(cards[place]);
  anchor = place;
}

function selectRange(from, to) {
  for (const each of cards.slice(Math.min(from, to), Math.max(from, to) + 1)) selected.add(each);
  anchor = from;
}

// With Shift and an arrow, the range shrinks as well as grows.
async function extendTo(place) {
  const from = selected.size && anchor !== null ? anchor : current;
  for (const each of cards.slice(Math.min(from, current), Math.max(from, current) + 1)) selected.delete(each);
  await moveTo(place);
  selectRange(from, current);
}

const undecidedCards = () => cards.filter((each) => !decisionOnCard(each));

// Cards that were just decided on stay in sight, and must not be overruled by accident.
const selectable = () => (undecidedCards().length ? undecidedCards() : cards);

function selectOnly(wanted) {
  selected.clear();
  for (const each of wanted) selected.add(each);
}

const selectAll = () => selectOnly(selectable());
const invertSelection = () => selectOnly(selectable().filter((each) => !selected.has(each)));

// The title of the pair's main button, and its work.
function pairStep() {
  if (!showsPair()) return [];
  const [label, suggested] = [filters.label, filters.suggested_label].map(className);
  const [rest, kept] = [false, true].map((picked) => undecidedCards().filter((each) => selected.has(each) === picked));
  if (rest.length && isLabelling()) {
    return [`Label ${number(rest.length)} as ${suggested}`, () => decide(rest.map((each) => [each, "relabel", each.suggestion]))];
  }
  if (rest.length) {
    const title = `Relabel ${number(rest.length)} as ${suggested}${kept.length ? `, and keep ${number(kept.length)} as ${label}` : ""}`;
    const choices = [...rest.map((each) => [each, "relabel", each.suggestion]), ...kept.map((each) => [each, "keep"])];
    return [title, () => decide(choices).then(() => selected.clear())];
  }
  // Unlabeled images that are still selected stay in sight, so that no later Enter labels them.
  if (isLabelling() && selected.size && next !== null) return ["Show the next ones", () => show(filters, true)];
  if (selected.size && !isLabelling()) return [];
  if (next !== null) return ["Show the next ones", () => show({ ...filters, state: "undecided" }).then(() => moveTo(0))];
  const pair = pairsInView().find(([one, other, count]) => count && (one !== filters.label || other !== filters.suggested_label));
  if (pair) return [`Next ${isLabelling() ? "class" : "pair"}: ${pairTitle(pair)}`, () => openPair(pair)];
  return [`Back to all ${isLabelling() ? "unlabeled images" : "suspects"}`, () => openView(filters.view)];
}

function paintSelection() {
  const [title] = pairStep();
  Object.assign($("settle"), { hidden: !title, textContent: title });
  $("bulk").hidden = !selected.size;
  $("bar").hidden = !title && !selected.size;
  $("picked").textContent = `${number(selected.size)} selected`;
  $("gallery").classList.toggle("selecting", selected.size > 0);
  $("select-all").disabled = !cards.length;
}
