// Keys and buttons.
const DOUBLE_CLICK_MS = 400;
const MOVES = new Map(Object.entries({
  arrowleft: () => current - 1,
  arrowright: () => current + 1,
  arrowup: () => placeInLine(-1),
  arrowdown: () => placeInLine(1),
}));
const ACTIONS = new Map(Object.entries({ k: "keep", r: "relabel", l: "choose", d: "drop", c: "clear", e: "enlarge", x: "pick", " ": "pick" }));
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

function onKey(event) {
  const { target, shiftKey, repeat } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  const key = isCommand ? (shiftKey ? undefined : { a: "a", z: "u" }[keyOf(event)]) : keyOf(event);
  const typing = target.matches("input, select") || document.querySelector("dialog[open]:not(#viewer)");
  const isNative = ([" ", "enter"].includes(key) && target.matches("button, summary")) || ($("viewer").open && ["escape", "enter", "f", "g", "a", "i"].includes(key));
  if (!(MOVES.has(key) || ACTIONS.has(key) || COMMANDS.has(key) || key === "f") || typing || isNative || event.altKey) return;
  event.preventDefault();
  if (key === "f") return $("search").select();
  if (repeat && !MOVES.has(key)) return; // A held key must not decide on many cards.
  inTurn(async () => {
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
  return action === "pick" ? toggle(current) : act(action, subjects(), true);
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
    if (node) current = place;
    const onPicture = node && (!action || action === "picture");
    const picks = action === "pick" || (onPicture && (shiftKey || ctrlKey || metaKey || selected.size || $("gallery").matches(".grid")));
    if (picks && shiftKey) selectRange(before, place);
    else if (picks) toggle(place);
    else if (action) await act(action === "picture" ? "enlarge" : action, node ? [cards[place]] : subjects(), !detail);
    if (picks || (onPicture && !action)) focusCurrent();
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
      if (place >= 0 && target === document.activeElement) current = place;
      paint();
    });
  });
  for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", placeMessage);
  $("viewer").addEventListener("close", () => inTurn(() => $("viewer").open || moveTo(current)));
}

function wireButtons() {
  const once = (work) => ({ detail }) => detail > 1 || inTurn(async () => {
    await work();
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

wireFilters();
wireCards();
wireButtons();
inTurn(async () => {
  backend.start();
  await refresh();
  await show(firstFilters());
});
