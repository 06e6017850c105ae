// The counts, the export's plan and the next step, which follow each decision.
const DROPPED = {
  decision: (count) => `${number(count)} that you dropped`,
  suspect: (count) => plural(count, labelled ? "undecided suspect" : "rejected image"),
  duplicate: (count) => plural(count, "extra duplicate"),
  conflict: (count) => `${plural(count, "duplicate")} with another label`,
  leak: (count) => plural(count, "leak"),
  caption: (count) => `${number(count)} with a wrong caption`,
  tie: (count) => `${number(count)} with tied votes`,
  broken_box: (count) => plural(count, "broken box"),
  broken_mask: (count) => `${number(count)} with a broken mask`,
};
let status = { views: data.views };

function views() {
  const clusters = data.clusters.length ? [{ name: "clusters", title: "Clusters", keep: "confirm" }] : [];
  const served = [data.has_features && { name: "selection", title: "Selection", keep: "keep" }, $("audit") && { name: "audit", title: "Audit", keep: "confirm" }];
  return [...clusters, ...status.views, ...served.filter(Boolean)];
}

// Decisions do not wait for the counts. An answer that one has overtaken is asked for again.
let edits = 0;
let refreshing = null;

function refresh() {
  edits += 1;
  return (refreshing ??= (async () => {
    for (let seen; seen !== edits; ) {
      seen = edits;
      const rows = [...cards.flatMap(samplesOf), ...regions].map(({ row }) => row);
      const latest = await backend.status(rows, filters.only ?? "");
      if (seen === edits) [status, states] = [latest, new Map(Object.entries(latest.rows).map(([row, state]) => [Number(row), state]))];
    }
  })().finally(() => (refreshing = null)));
}

// What the files give rise to is said once, and a fault until it is mended.
const warned = new Set();
const takeWarnings = () => (status.warnings ?? []).filter((each) => !warned.has(each) && warned.add(each));
let fault = "";

async function repaint() {
  const before = fault;
  fault = await refresh().then(() => "", (error) => error.message);
  if (fault !== before && [before, ""].includes($("message").textContent)) say(fault);
  const news = takeWarnings();
  if (news.length) say(sentences(...news));
  if (!fault) inTurn(paint);
}

function countOf({ name, total }) {
  if (name === "all") return { new: data.new, flagged: data.rescored?.flagged }[filters.only] ?? total;
  return name === "clusters" ? data.clusters.length : name === "audit" ? status.audit?.pending : status.tabs[name];
}

// During an audit, a count that falls would give away what the scan thinks of the image.
const isBlind = () => asked().view === "audit" && status.audit?.pending > 0;
const titleOf = (view) => sentences(view.title, countOf(view) !== undefined && (view.name === "audit" || !isBlind()) && number(countOf(view)));
const isToLabel = ({ name }) => name === "unlabeled" && data.first_labels;
const viewsWithWork = () => views().filter((view) => (view.is_issue || isToLabel(view) || view.name === "audit") && countOf(view));

function paintProgress() {
  const every = views();
  if (every.map(({ name }) => name).join() !== [...$("views").children].map(({ value }) => value).join()) {
    $("views").replaceChildren(...every.map(({ name }) => element("button", { value: name, onclick: () => inTurn(() => openView(name)) })));
  }
  every.forEach((view, at) => {
    Object.assign($("views").children[at], { textContent: titleOf(view), ariaPressed: view.name === asked().view, className: countOf(view) === 0 && !isBlind() ? "done" : "" });
  });
  $("tally").textContent = `${number(status.decided)} decided${backend.unsaved ? ". This browser cannot keep them: save before you leave" : ""}`;
  $("undo").disabled = !steps.length;
  $("todo").textContent = whatIsLeft();
  $("plan").textContent = isBlind() ? "That is not shown during the audit." : whatExportDoes();
  const [title, work] = (countOf(viewInUse()) === 0 && !filters.text && nextStep()) || [];
  Object.assign($("onward"), { hidden: !title, textContent: `Next: ${title}`, onclick: work });
  backend.paint();
}

function nextStep() {
  const [view] = viewsWithWork();
  return view ? [titleOf(view), () => inTurn(() => openView(view.name))] : backend.lastStep();
}

function whatIsLeft() {
  const others = viewsWithWork().filter(({ name }) => !["label", "outlier", "audit"].includes(name));
  const noun = `${filters.only ? "new " : ""}${labelled ? "suspect" : "rejected image"}`;
  const audit = status.audit?.pending && `Judge ${plural(status.audit.pending, task.noun)} of the audit.`;
  return isBlind() ? audit : sentences(
    audit,
    status.open ? `Review ${plural(status.open, noun)}, worst first.` : !data.first_labels && `No ${noun} is undecided. That does not show that the rest are good.`,
    others.length && `${status.open ? "Then" : "Now"} look at ${others.map((view) => `${view.title} (${number(countOf(view))})`).join(", ")}.`,
    !status.open && !others.length && !status.audit?.pending && `Next: ${backend.lastStep()[0]}.`,
  );
}

function whatExportDoes() {
  const { written, images, relabelled, dropped, uncounted } = status;
  const reasons = Object.entries(dropped).filter(([, count]) => count).sort().sort((one, other) => other[1] - one[1]);
  const rows = `${number(written)} of ${plural(status.views.at(-1).total, task.rowNoun)}${task.rowNoun === "image" ? "" : `, in ${plural(images, "image")}`}`;
  return sentences(
    `Write ${rows}${relabelled ? `, ${number(relabelled)} with a new label` : ""}.`,
    reasons.length && `Leave out ${reasons.map(([kind, count]) => DROPPED[kind]?.(count) ?? `${number(count)} ${kind}`).join(", ")}.`,
    status.open && task.onSuspects,
    uncounted && `This file lacks the images of ${plural(uncounted, "decision")}, which are not counted here.`,
  );
}
