// Keys and buttons.
const DOUBLE_CLICK_MS = 400;
const PLACE = `ilfb-place-${backend.key}`;
const placeBeforeReload = () => withSession((session) => JSON.parse(session.getItem(PLACE)));
const MOVES = new Map(Object.entries({
  arrowleft: () => current - 1,
  arrowright: () => current + 1,
  arrowup: () => placeInLine(-1),
  arrowdown: () => placeInLine(1),
}));
const ACTIONS = new Map(Object.entries({ k: "keep", r: "relabel", t: "adjust", l: "choose", d: "drop", c: "clear", e: "enlarge", x: "pick", " ": "pick" }));
const COMMANDS = new Map(Object.entries({
  u: undo,
  s: () => backend.save?.(),
  g: toggleGrid,
  a: selectAll,
  i: invertSelection,
  escape: () => selected.clear(),
  enter: () => pairStep()[1]?.(),
}));

// A Latin letter counts wherever the layout has it. In any other script, the key's place counts.
function keyOf({ key = "", code }) {
  const isLatin = /^[\p{ASCII}\p{Script=Latin}]+$/u.test(key) && !["Process", "Unidentified"].includes(key);
  return (isLatin ? key : (/^Key(.)$/.exec(code)?.[1] ?? key)).toLowerCase();
}

let lastEnter = -Infinity;
let waiting = 0;

function onKey(event) {
  const { target, shiftKey, repeat } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  const key = isCommand ? (shiftKey ? undefined : { a: "a", z: "u" }[keyOf(event)]) : keyOf(event);
  const isSecondEnter = key === "enter" && event.timeStamp - lastEnter < DOUBLE_CLICK_MS;
  if (key === "enter") lastEnter = event.timeStamp;
  const isNative = ([" ", "enter"].includes(key) && target.matches("button, summary")) || ($("viewer").open && key === "escape");
  if (!key || target.matches("input, select") || isAsking() || isNative || event.altKey) return;
  const isKnown = MOVES.has(key) || ACTIONS.has(key) || COMMANDS.has(key);
  if (isKnown || key === "f") event.preventDefault();
  if (key === "f" && !waiting && !$("viewer").open) return $("search").select();
  if ((repeat && !MOVES.has(key)) || isSecondEnter) return; // A held key must not decide on many cards.
  waiting += 1;
  inTurn(async () => {
    waiting -= 1;
    // An earlier key may have opened a dialog since this one was pressed.
    if (isAsking()) return $("chooser").open && typeInChooser(event);
    if (key === "f" && !$("viewer").open) return $("search").select();
    if (!isKnown || ($("viewer").open && ["enter", "g", "a", "i"].includes(key))) return;
    await onCards(key, shiftKey);
    paint();
  });
}

function onCards(key, extending) {
  if (COMMANDS.has(key)) return COMMANDS.get(key)();
  const action = ACTIONS.get(key);
  if (!cards.length) return;
  // A key never acts on one card that is out of sight. It first picks one that can be seen.
  const isOnSelection = selected.size && action && !["pick", "enlarge"].includes(action);
  if (!$("viewer").open && !isOnSelection && !inSight(cards[current])) return moveTo(cards.some(inSight) ? cards.findIndex(inSight) : current);
  if (MOVES.has(key)) return (extending ? extendTo : moveTo)(MOVES.get(key)());
  if (action === "pick") return pick();
  if (unaimed && !["enlarge", "clear"].includes(action) && ($("viewer").open || !selected.size)) return say(unaimed);
  return act(action, subjects(), true);
}

// In the viewer, another box than the card's own may be meant.
function pick() {
  const place = $("viewer").open ? cards.findIndex(({ sample }) => sample?.row === viewed.sample.row) : current;
  return place >= 0 && toggle(place);
}

// The second half of a double click must not undo the first, or reach another image.
let lastClickInViewer = -Infinity;

function onClick({ target, detail, shiftKey, ctrlKey, metaKey, timeStamp }) {
  const [node, action] = [target.closest(".card"), target.closest("[name=act]")?.value];
  const advancesViewer = detail && $("viewer").open && ["keep", "relabel", "drop"].includes(action);
  if (detail > 1 || (advancesViewer && timeStamp - lastClickInViewer < DOUBLE_CLICK_MS)) return;
  if (advancesViewer) lastClickInViewer = timeStamp;
  inTurn(async () => {
    const [place, before] = [cards.findIndex((each) => each.node === node), anchor ?? current];
    if (node && place < 0) return;
    if (node) [current, unaimed] = [place, ""];
    const onImage = node && (!action || action === "image");
    const picks = action === "pick" || (onImage && (shiftKey || ctrlKey || metaKey || selected.size || $("gallery").matches(".grid")));
    if (picks && shiftKey) selectRange(before, place);
    else if (picks) toggle(place);
    else if (action) await act(action === "image" ? "enlarge" : action, node ? [cards[place]] : subjects(), !detail);
    if (detail && !isAsking()) focusCurrent();
    paint();
  });
}

function wireCards() {
  $("gallery").onclick = $("viewer").onclick = $("bulk").onclick = onClick;
  // A press of the pointer sets the current card only with its click, since Shift needs the old one.
  let isPressed = false;
  document.addEventListener("mousedown", () => (isPressed = true), true);
  for (const name of ["mouseup", "keydown"]) document.addEventListener(name, () => (isPressed = false), true);
  $("gallery").addEventListener("mousedown", (event) => (event.shiftKey || event.detail > 1) && event.preventDefault());
  $("gallery").addEventListener("focusin", ({ target }) => {
    if (isMovingFocus || isPressed) return;
    inTurn(() => {
      const place = cards.findIndex(({ node }) => node.contains(target));
      if (place >= 0 && target === document.activeElement && place !== current) [current, unaimed] = [place, ""];
      paint();
    });
  });
  for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", placeMessage);
  $("viewer").addEventListener("close", () => inTurn(() => {
    if ($("viewer").open) return;
    cards[current]?.node.scrollIntoView({ block: "nearest" });
    focusCurrent();
  }));
}

function wireButtons() {
  const once = (work) => ({ detail }) => detail > 1 || inTurn(async () => {
    await work();
    if (detail) focusCurrent();
    paint();
  });
  $("more").onclick = once(() => next !== null && show(filters, true));
  $("settle").onclick = once(COMMANDS.get("enter"));
  $("grid").onclick = once(toggleGrid);
  $("select-all").onclick = once(selectAll);
  $("invert").onclick = once(invertSelection);
  $("deselect").onclick = once(() => selected.clear());
  $("undo").onclick = () => inTurn(undo);
  $("message").onclick = () => getSelection().isCollapsed && say("");
  $("load").onclick = () => $("file").click();
  $("file").onchange = ({ target: { files: [file] } }) => inTurn(() => load(file).finally(() => ($("file").value = "")));
  document.onkeydown = onKey;
}

showSetIssues();
wireFilters();
wireCards();
wireButtons();
inTurn(async () => {
  backend.start();
  await refresh();
  takeWarnings(); // The header has them.
  const [wanted, place] = [firstFilters(), placeBeforeReload()];
  // Only what a reviewer was in the middle of is worth a jump down the page.
  const returns = place && (place.picked.length || place.isInterrupted) && JSON.stringify(place.filters) === JSON.stringify(wanted);
  await (returns ? returnTo(place) : show(wanted));
  if (place?.isInterrupted && !returns) unaimed = PLACE_IS_LOST;
  addEventListener("pagehide", () => withSession((session) => session.setItem(PLACE, JSON.stringify({ ...rememberPlace(), isInterrupted: backend.interrupts }))));
});
