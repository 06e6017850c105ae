// Keys, buttons, filters and dialogs.
function filtersFor(view, cluster = "") {
  const [label, suggested] = $("pairs").value && view === "label" ? JSON.parse($("pairs").value) : [$("class").value, ""];
  return { view, cluster, text: $("search").value.trim(), label, suggested_label: suggested, state: $("state").value };
}

async function act(action) {
  const here = cards[current];
  if (!here) return;
  if (action === "enlarge") return $("viewer").open ? $("viewer").close() : enlarge();
  if (action.startsWith("name:")) return chooseName(here, action.slice("name:".length));
  if (!here.actions.some(([, value]) => value === (action === "relabel" ? "choose" : action))) return;
  if (action === "open") return show(filtersFor("all", String(here.cluster.number)));
  if (action === "relabel" && here.suggestion !== null) return decide(action, here.suggestion);
  if (action === "relabel" || action === "choose") return choose(here);
  return decide(action === "clear" ? "" : action);
}

const chooseName = ({ sample }, name) => decide("relabel", task.labelWith(sample, name), task.choiceIsFinal);

// A typing slip must not make a class, so a new name is shown beside its lookalikes and confirmed.
function choose(here) {
  const classes = [...new Set([...data.classes, ...decidedLines().flatMap(({ label }) => task.namesIn(label))])];
  $("chosen").replaceChildren(...classes.map((name) => new Option(name, name)));
  $("chosen").value = task.firstChoice(here, classes);
  $("invented").value = $("chooser").returnValue = "";
  $("doubt").hidden = true;
  $("invented").oninput = () => ($("doubt").hidden = true);
  $("chooser").firstElementChild.onsubmit = (event) => {
    const typed = $("invented").value.trim();
    const label = typed ? (classes.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed) : $("chosen").value;
    if (!event.submitter.value || !label) return;
    if (classes.includes(label) || !$("doubt").hidden) return void inTurn(() => chooseName(here, label));
    event.preventDefault();
    const close = classes.filter((name) => name.slice(0, 3).toLowerCase() === typed.slice(0, 3).toLowerCase()).slice(0, 3);
    $("doubt").textContent = `There is no class '${typed}'${close.length ? `, only ${close.join(", ")}` : ""}. Press Relabel again to add it.`;
    $("doubt").hidden = false;
  };
  $("chosen").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    $("chooser").querySelector(".primary").click();
  };
  $("chooser").showModal();
}

function inSight({ node }) {
  const { top, bottom } = (node.querySelector(".picture, .strip") ?? node).getBoundingClientRect();
  const middle = (top + bottom) / 2;
  return middle > Math.max(document.querySelector("nav").getBoundingClientRect().bottom, 0) && middle < innerHeight;
}

function moveByLine(direction) {
  const box = (place) => cards[place]?.node.getBoundingClientRect();
  const from = box(current);
  let place = current;
  while (box(place) && Math.abs(box(place).top - from.top) < 20) place += direction;
  const top = box(place)?.top;
  const away = (at) => Math.abs(box(at).left - from.left);
  while (box(place) && box(place + direction)?.top === top && away(place + direction) < away(place)) place += direction;
  return moveTo(place);
}

const MOVES = new Map(Object.entries({
  arrowleft: () => moveTo(current - 1),
  arrowright: () => moveTo(current + 1),
  arrowup: () => moveByLine(-1),
  arrowdown: () => moveByLine(1),
}));
const ACTIONS = new Map(Object.entries({ k: "keep", r: "relabel", l: "choose", d: "drop", c: "clear", e: "enlarge" }));

function onKey(event) {
  const key = event.key.toLowerCase();
  const typing = event.target.matches("input, select") || document.querySelector("dialog[open]:not(#viewer)");
  const known = MOVES.has(key) || ACTIONS.has(key) || key === "u" || key === "s";
  if (!known || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (event.repeat && !MOVES.has(key)) return; // A held key must not decide on many cards.
  inTurn(() => {
    if (key === "u" || key === "s") return key === "u" ? undo() : backend.save?.();
    if (!cards.length) return;
    // A key never acts on a card that is out of sight. It first picks one that can be seen.
    if (!$("viewer").open && !inSight(cards[current])) return moveTo(cards.some(inSight) ? cards.findIndex(inSight) : current);
    return MOVES.has(key) ? MOVES.get(key)() : act(ACTIONS.get(key));
  });
}

function wireFilters() {
  const refresh = () => inTurn(() => show(filtersFor(filters.view === "clusters" ? "all" : filters.view, filters.cluster)));
  for (const { name, title, total } of views) {
    const onclick = () => inTurn(() => show(filtersFor(name)));
    $("views").append(element("button", { value: name, onclick }, `${title} ${number(total)}`));
  }
  $("class").append(new Option("All classes", ""), ...data.classes.map((name) => new Option(name, name)));
  const pairs = data.pairs.map(([label, suggested, count]) => new Option(`${label} → ${suggested} (${count})`, JSON.stringify([label, suggested])));
  $("pairs").append(new Option("All class pairs", ""), ...pairs);
  $("filters").onsubmit = (event) => {
    event.preventDefault();
    $("search").blur();
  };
  $("search").oninput = refresh;
  $("filters").onchange = ({ target }) => {
    if (!target.matches("select")) return;
    if (target.id !== "state") $(target.id === "class" ? "pairs" : "class").value = "";
    target.blur();
    refresh();
  };
  for (const button of document.querySelectorAll("#confusion button")) {
    button.onclick = () => {
      const { label, suggested } = button.dataset;
      $("pairs").value = JSON.stringify([label, suggested]);
      inTurn(() => show({ ...filtersFor("label"), label, suggested_label: suggested }).then(() => moveTo(0)));
    };
  }
}

function wireButtons() {
  $("gallery").onclick = $("viewer").onclick = ({ target }) => {
    const [place, button] = [cards.findIndex(({ node }) => node.contains(target)), target.closest("[name=act]")];
    inTurn(() => {
      if (place >= 0) current = place;
      paint();
      return button && act(button.value);
    });
  };
  $("more").onclick = () => inTurn(() => next !== null && show(filters, true));
  $("undo").onclick = () => inTurn(undo);
  $("load").onclick = () => $("file").click();
  $("file").onchange = () =>
    inTurn(async () => {
      const { loaded, warnings } = await backend.load($("file").files[0]).finally(() => ($("file").value = ""));
      say([`Loaded ${plural(loaded, "decision")}.`, ...warnings].join(" "));
      paint(await backend.status());
    });
  document.onkeydown = onKey;
}

wireFilters();
wireButtons();
inTurn(async () => {
  await backend.start(paint);
  status = await backend.status();
  await show(filtersFor(views.find(({ name }) => name !== "audit" || status.audit).name));
});
