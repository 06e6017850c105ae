// The tab and the filters. The address holds them, so that a reload keeps them.
const UNFILTERED = { view: "", text: "", label: "", suggested_label: "", cluster: "", state: backend.firstState, only: "", grid: "", select: "100" };
const TOP_PAIRS = 6;

const pairKey = ([label, suggested]) => JSON.stringify([label, suggested]);
const pairTitle = ([label, suggested, count]) => `${label && `${className(label)} → `}${className(suggested)} (${number(count)})`;
const withoutPair = () => (filters.suggested_label ? { ...filters, label: "", suggested_label: "", grid: "" } : filters);

// The browser's Back button leads to the tab, pair or cluster before.
async function go(wanted) {
  if (["view", "suggested_label", "cluster"].some((key) => wanted[key] !== filters[key])) history.pushState(null, "");
  await show(wanted);
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  if (top < 0 || showsPair()) scrollBy(0, top);
  if (!document.activeElement.matches("input, select")) focusCurrent();
}

const openView = (view) => go({ ...withoutPair(), view, text: "", cluster: "", state: filters.cluster ? UNFILTERED.state : filters.state });
const openPair = ([label, suggested]) => go({ ...filters, view: label ? "label" : "unlabeled", text: "", cluster: "", label, suggested_label: suggested, grid: "yes" });

// A pair with no label is a class that is suggested for unlabeled images, and has a tab of its own.
const isLabelling = () => filters.view === "unlabeled";
const pairsInView = () => status.pairs.filter(([label]) => !label === isLabelling());

function firstFilters() {
  const stored = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([key]) => key in UNFILTERED));
  if (![...$("only").options].some(({ value }) => value === stored.only)) delete stored.only;
  if (views().some(({ name }) => name === stored.view)) return { ...UNFILTERED, ...stored };
  const first = status.audit?.pending ? { name: "audit" } : (views().find((view) => isToLabel(view) && countOf(view)) ?? views().find((view) => countOf(view)) ?? views()[0]);
  return { ...UNFILTERED, only: stored.only ?? "", view: first.name };
}

// The box may be ahead of the list. It changes only if the text came from elsewhere.
let searched = "";
let beforeSearch = null;

async function search() {
  const text = $("search").value.trim();
  if (text === filters.text) return;
  if (!filters.text) beforeSearch = rememberPlace();
  const wanted = { ...filters, text: (searched = text) };
  await (JSON.stringify(beforeSearch?.filters) === JSON.stringify(wanted) ? returnTo(beforeSearch) : show(wanted));
}

function paintFilters() {
  const { text, label, suggested_label: suggested, cluster, only, grid } = filters;
  const changed = Object.entries(filters).filter(([key, value]) => value !== UNFILTERED[key]);
  history.replaceState(null, "", `#${new URLSearchParams(changed)}`);
  document.body.dataset.view = asked().view;
  if (text !== searched) $("search").value = searched = text;
  Object.assign($("state"), { value: text ? "" : filters.state, disabled: Boolean(text) });
  if (document.activeElement !== $("class")) $("class").value = suggested ? "" : label;
  $("only").value = only;
  $("grid").ariaPressed = Boolean(grid);
  $("unfilter").hidden = !(text || label || cluster || only);
  const how = isLabelling()
    ? "Then press Enter, and the rest get that label. Those that you clicked stay selected: press L to give them another class, or D to drop them."
    : "Then press Enter, and they keep their label. If some are neither class, start with those: click them, and press L or D.";
  const lead = element("p", {}, element("b", {}, `Click the images that are not ${className(suggested)}.`), faint(how, "detail"));
  $("pair").replaceChildren(...(showsPair() ? [label && classExamples("labelled", label), classExamples("taken for", suggested), lead].filter(Boolean) : []));
  if ($("select") && document.activeElement !== $("select")) $("select").value = filters.select;
}

// The pairs' counts follow the decisions. Their controls stay, so that a click cannot miss.
function paintPairs() {
  const pairs = new Map(pairsInView().map((pair) => [pairKey(pair), pair]));
  if ([...pairs.keys()].join() !== [...$("pairs").options].slice(1).map(({ value }) => value).join() || !$("pairs").length) {
    $("pairs").replaceChildren(new Option(isLabelling() ? "All suggestions" : "All class pairs", ""), ...[...pairs.keys()].map((key) => new Option("", key)));
    const buttons = [...pairs].slice(0, TOP_PAIRS).map(([value, pair]) => element("button", { value, onclick: () => inTurn(() => openPair(pair)) }));
    $("top-pairs").replaceChildren(...(buttons.length ? [faint(`A ${isLabelling() ? "class" : "pair"} at a time:`), ...buttons] : []));
  }
  const chosen = showsPair() ? pairKey([filters.label, filters.suggested_label]) : "";
  for (const node of [...[...$("pairs").options].slice(1), ...$("top-pairs").querySelectorAll("button")]) {
    if (node.textContent !== pairTitle(pairs.get(node.value))) node.textContent = pairTitle(pairs.get(node.value));
    if (node.matches("button")) node.ariaPressed = node.value === chosen;
  }
  if (document.activeElement !== $("pairs")) $("pairs").value = chosen;
  const waiting = new Map(status.pairs.map((pair) => [pairKey(pair), pair[2]]));
  for (const button of document.querySelectorAll("#confusion button")) {
    const { label, suggested, count } = button.dataset; // The map is of the whole set.
    button.textContent = filters.only ? count : (waiting.get(pairKey([label, suggested])) ?? count);
  }
}

function wireNews() {
  const { flagged, cleared, decisions } = data.rescored ?? {};
  const only = (value) => () => inTurn(async () => {
    const wasWhole = isWhole(filters.view);
    await show({ ...withoutPair(), view: wasWhole ? "all" : filters.view, text: "", cluster: "", only: value });
    if (wasWhole || !countOf(viewInUse())) await openView(viewsWithWork().find(({ name }) => name !== "audit")?.name ?? "all");
  });
  if (data.new) {
    $("only").append(new Option(`New since the last scan (${number(data.new)})`, "new"));
    Object.assign($("show-new") ?? {}, { hidden: false, textContent: "Show only what is new", onclick: only("new") });
  }
  if (flagged) $("only").append(new Option(`Flagged by the rescore (${number(flagged)})`, "flagged"));
  $("only").hidden = $("only").length === 1;
  if (!data.rescored) return;
  $("rescored").hidden = false;
  $("rescored").firstChild.textContent = sentences(
    `Rescored with ${plural(decisions, "decision")}.`,
    flagged || cleared ? `Of the undecided ${task.rowNoun}s, ${number(cleared)} ${cleared === 1 ? "is" : "are"} no longer flagged, and ${number(flagged)} ${flagged === 1 ? "is" : "are"} newly flagged.` : "No other flag changed.",
    labelled && "The noise rate still counts the errors that you have decided on.",
  );
  if (placeBeforeReload()?.isInterrupted) say($("rescored").firstChild.textContent);
  Object.assign($("show-flagged"), { hidden: !flagged, onclick: only("flagged") });
}

function wireFilters() {
  const narrow = (change) => inTurn(() => go({ ...filters, ...change() }));
  $("class").append(new Option("All classes", ""), ...data.classes.map((name) => new Option(className(name), name)));
  $("search").oninput = () => inTurn(search);
  addEventListener("popstate", () => inTurn(() => show(firstFilters())));
  $("filters").onsubmit = (event) => event.preventDefault();

  // Typing in a list chooses from it, so the list keeps the focus. After a click the cards get it.
  let isTyping = false;
  $("filters").onpointerdown = () => (isTyping = false);
  $("filters").onkeydown = ({ key, target }) => {
    isTyping = true;
    if (key !== "Enter" || !target.matches("input")) return;
    target.blur();
    inTurn(() => moveTo(current));
  };
  $("filters").onchange = ({ target, target: { id, value } }) => {
    if (!target.matches("select")) return;
    if (!isTyping) target.blur();
    if (id === "pairs") return void inTurn(() => (value ? openPair(JSON.parse(value)) : openView(filters.view)));
    narrow(() => (id === "class" ? { ...withoutPair(), label: value } : { [id]: value }));
  };
  $("unfilter").onclick = () => inTurn(() => go({ ...UNFILTERED, view: filters.view, state: filters.state }));
  for (const button of document.querySelectorAll("#confusion button")) {
    button.onclick = () => inTurn(() => openPair([button.dataset.label, button.dataset.suggested]));
  }
  wireNews();
}

async function toggleGrid() {
  filters = { ...filters, grid: filters.grid ? "" : "yes" };
  $("gallery").classList.toggle("grid", Boolean(filters.grid) && !viewInUse().grouped_by && asked().view !== "clusters");
  paintFilters();
  await moveTo(current);
}
