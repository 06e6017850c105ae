// Decisions, taking them back, and loading them from a file.
const STEPS = `ilfb-steps-${backend.key}`;
const MAX_STEPS = 200;
const MAX_CLASHES = 500;
const TYPE_AHEAD_MS = 1000;
const steps = withSession((session) => JSON.parse(session.getItem(STEPS))) ?? [];
const saveSteps = () => withSession((session) => session.setItem(STEPS, JSON.stringify(steps.slice(-MAX_STEPS))));

// `subject` is a card, or a region that was chosen in the viewer.
function record(step, subject) {
  steps.push({ step, filters, id: subject?.sample?.id, isRegion: Boolean(subject) && !cards.includes(subject), current });
  saveSteps();
}

const subjects = () => ($("viewer").open ? [viewed] : selected.size ? [...selected] : cards.slice(current, current + 1));

// `chosen` are the cards to act on. `byKey` lets the page scroll to the next card.
async function act(action, chosen, byKey) {
  const [first] = chosen;
  if (!first) return;
  if (action === "enlarge") return $("viewer").open ? $("viewer").close() : enlarge(cards[current]);
  if (action.startsWith("region:")) return viewRegion(Number(action.slice("region:".length)));
  if (action.startsWith("name:")) return chooseName(chosen, action.slice("name:".length), byKey);
  if (action === "open") return go({ ...filters, view: "all", cluster: String(first.cluster.number), state: "" });
  // With no other class to suggest, the suggestion for a loose box is its place.
  if (action === "relabel" && chosen.every((each) => allows(each, "adjust") && each.suggestion === null)) action = "adjust";
  const able = chosen.filter((each) => allows(each, action === "relabel" ? "choose" : action));
  const labelFor = (each) => (task.keepsEdits && decisionOn(each.sample)?.label) || each.suggestion;
  const ready = action === "relabel" ? able.filter((each) => labelFor(each) !== null) : able;
  if (able.length && (action === "choose" || !ready.length)) return choose(able, byKey);
  if (ready.length) await decide(ready.map((each) => [each, action, action === "relabel" ? labelFor(each) : ""]), action !== "clear", byKey);
  const skipped = chosen.length - ready.length;
  if (chosen.length === 1 && skipped) say(`Choose one of this ${task.noun}'s buttons: ${first.actions.map(([name]) => name).join(", ")}.`);
  if (chosen.length > 1 && skipped) say(`${plural(skipped, "card")} of the selection ${action === "relabel" ? "had no suggestion" : "did not allow that"}, and did not change.`);
}

function chooseName(chosen, name, byKey) {
  const labels = task.labelsWith(chosen.map(({ sample }) => sample), name);
  return decide(chosen.map((each, at) => [each, "relabel", labels[at]]), task.choiceIsFinal, byKey);
}

// A typing slip must not make a class, so a new name is shown beside its lookalikes and confirmed.
function choose(chosen, byKey) {
  const classes = [...new Set([...data.classes, ...status.classes])];
  $("chosen").replaceChildren(...classes.map((name) => new Option(className(name), name)));
  $("chosen").value = task.firstChoice(chosen[0], classes);
  $("invented").value = "";
  $("doubt").hidden = true;
  $("invented").oninput = () => ($("doubt").hidden = true);
  $("chooser").querySelector("form").onsubmit = (event) => {
    const text = $("invented").value.trim();
    const label = !text ? $("chosen").value : classes.includes(text) ? text : (classes.find((name) => name.toLowerCase() === text.toLowerCase()) ?? text);
    if (!event.submitter.value || !label) return;
    if (classes.includes(label) || !$("doubt").hidden) return void inTurn(() => chooseName(chosen, label, byKey));
    event.preventDefault();
    const close = classes.filter((name) => name.slice(0, 3).toLowerCase() === text.slice(0, 3).toLowerCase()).slice(0, 3);
    $("doubt").textContent = `There is no class '${text}'${close.length ? `, only ${close.join(", ")}` : ""}. Press Relabel again to add it.`;
    $("doubt").hidden = false;
  };
  $("chosen").onkeydown = (event) => typeInChooser(event) && event.preventDefault();
  typed = { text: "", at: 0 };
  answerOf($("chooser"));
}

// The list has its own type-ahead, since the first letters may be typed before it is open.
let typed;

function typeInChooser({ key, timeStamp, ctrlKey, metaKey }) {
  if (key === "Enter") $("chooser").querySelector(".primary").click();
  if (key.length > 1 || ctrlKey || metaKey) return key === "Enter";
  typed = { text: (timeStamp - typed.at < TYPE_AHEAD_MS ? typed.text : "") + key.toLowerCase(), at: timeStamp };
  $("chosen").value = [...$("chosen").options].find(({ value }) => value.toLowerCase().startsWith(typed.text))?.value ?? $("chosen").value;
  return true;
}

// A tab asks either whether a file stays or whether its label is right. The answer to one of those
// questions leaves an earlier answer to the other as it is.
function lineFor(sample, action, label = "", source = "") {
  const [made, asksOfFile] = [decisionOn(sample), viewInUse().keep === "keep"];
  const line = { id: sample.id, sha256: sample.sha256, decision: "", label: "", given_label: task.givenLabel(sample) ?? "", new_class: "", label_only: "", source };
  if (action === "clear" || action === "drop") return { ...line, decision: action === "drop" ? action : "" };
  const isNew = (name) => (task.namesIn(name).some((each) => !data.classes.includes(each)) ? "yes" : "");
  if (action === "adjust" || (action === "relabel" && made?.decision === "adjust")) {
    const wanted = label || made?.label || "";
    const chosen = wanted === sample.label ? "" : wanted;
    return { ...line, decision: "adjust", label: chosen, new_class: isNew(chosen) };
  }
  const stays = asksOfFile || keepsFile(made);
  if (action === "keep") label = ((asksOfFile || task.keepsEdits) && made?.label) || "";
  if (!label || task.isOwnLabel(sample, label)) return { ...line, decision: stays ? "keep" : "confirm" };
  return { ...line, decision: "relabel", label, new_class: isNew(label), label_only: stays ? "" : "yes" };
}

// Each of `choices` is a card, an action and a label. Together they are one step.
async function decide(choices, advances = true, byKey = false) {
  const changes = [];
  let spared = 0;
  for (const [subject, action, label] of choices) {
    const members = subject.cluster ? await backend.members(subject.cluster.number) : [];
    const free = members.filter(({ line }) => !line || line.source === data.cluster_source);
    spared += members.length - free.length;
    changes.push(...free.map((sample) => [sample, lineFor(sample, action, "", data.cluster_source)]));
    changes.push(...samplesOf(subject).map((sample) => [sample, lineFor(sample, action, label)]));
  }
  const [[first]] = choices;
  const isAsBefore = ([sample, line]) => !differ(decisionOn(sample), line);
  const isRepeated = first.sample && steps.at(-1)?.id === first.sample.id && changes.every(isAsBefore);
  if (changes.length && !isRepeated) record(await backend.decide(changes.map(([, line]) => line)), first);
  for (const [{ row }, line] of changes) states.set(row, line.decision ? { line } : {});
  repaint();
  say(spared ? `${plural(spared, "image")} had a decision of ${spared === 1 ? "its" : "their"} own, which stays.` : "");
  const last = Math.max(...choices.map(([subject]) => cards.indexOf(subject)));
  if (advances) for (const [subject] of choices) selected.delete(subject);
  if (!advances || last < 0) return paint(); // The viewer stays on an image while its other boxes are decided on.
  const isLast = last + 1 === cards.length && next === null;
  await (choices.length > 1 && showsPair() ? paint() : moveTo(last + 1, byKey));
  if (isLast) unaimed = "That was the last one here. To change a decision, choose its image with a click or an arrow.";
}

async function undo() {
  const last = steps.at(-1);
  if (!last) return;
  const { left } = await backend.undo(last.step);
  steps.pop();
  saveSteps();
  await refresh();
  const place = () => cards.findIndex(({ sample }) => sample?.id === last.id);
  const region = last.isRegion && $("viewer").open && regions.find(({ id }) => id === last.id);
  if (!region && (JSON.stringify(last.filters) !== JSON.stringify(filters) || !last.id || place() < 0)) await show(last.filters);
  await (region ? viewRegion(region.row) : moveTo(last.id && place() >= 0 ? place() : last.current));
  if (last.id && !region && place() < 0) unaimed = "That image is not in this list. Choose one with a click or an arrow.";
  paint();
  say(left ? `${plural(left, "decision")} made since, in another tab or in the file, ${left === 1 ? "stays" : "stay"}.` : "");
}

// A file that disagrees with earlier decisions is loaded only once the reviewer has seen where.
async function load(file) {
  let answer = await backend.load(file, {});
  while (answer.clashes) {
    const { clashes, question, count } = answer;
    const more = clashes.length > MAX_CLASHES ? [tableRow(`and ${number(clashes.length - MAX_CLASHES)} more`)] : [];
    $("clash-count").textContent = `${file.name} has ${plural(count, "decision")}, and disagrees with earlier ones on ${plural(clashes.length, task.noun)}.`;
    $("clash-list").replaceChildren(...clashes.slice(0, MAX_CLASHES).map((each) => tableRow(each.id, spokenDecision(each.old), spokenDecision(each.new) || "clear")), ...more);
    const choice = await answerOf($("clashes"));
    if (!choice) return say("Nothing was loaded.");
    answer = await backend.load(file, { question, file_wins: choice === "file" });
  }
  if (answer.changed) record(answer.step);
  await refresh();
  paint();
  takeWarnings(); // The answer has them too.
  say(sentences(`Loaded ${file.name}. It has ${plural(answer.count, "decision")}, and changed ${number(answer.changed)}.`, ...answer.warnings));
}
