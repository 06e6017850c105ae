// What all the scripts share. Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const labelled = data.classes.length > 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const faint = (text, className = "") => element("small", { className }, text);
const tableRow = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
const percent = (share) => `${(100 * (share < 1 ? Math.min(share, 0.999) : 1)).toFixed(share < 0.1 || (share > 0.9 && share < 1) ? 1 : 0)}%`;
const sentences = (...parts) => parts.filter(Boolean).join(" ");
const distinct = (values) => new Set(values).size;

// Quotes tell the class "cat " from cat.
const className = (name) => (name === name.trim() ? name : `“${name}”`);

// By row: its decision as `line`, and why export leaves it out as `dropped`.
let states = new Map();
const decisionOn = (sample) => states.get(sample.row)?.line;
const keepsFile = (line) => line?.decision === "keep" || (line?.decision === "relabel" && !line.label_only);
const spokenDecision = (line) => (line?.label ? `${line.decision === "adjust" ? "adjust " : ""}→ ${task.spoken(line.label)}` : (line?.decision ?? ""));
const differ = (one, other) => spokenDecision(one) !== spokenDecision(other) || keepsFile(one) !== keepsFile(other);

// Keys can come faster than the answers, so each action waits for the one before.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work).catch((error) => say(error.message)));

const isAsking = () => Boolean(document.querySelector("dialog[open]:not(#viewer)"));

// For what outlasts a reload. Without storage, it lasts as long as the page.
function withSession(work) {
  try {
    return work(sessionStorage);
  } catch {}
}

// A dialog covers the page, so the message moves into the one on top.
function placeMessage() {
  const home = [...document.querySelectorAll("dialog[open]")].at(-1) ?? $("dock");
  if ($("message").parentNode !== home) home.prepend($("message"));
}

function say(text) {
  placeMessage();
  $("message").textContent = text;
}

// Resolves to the value of the button that closed the dialog.
function answerOf(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  say("");
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
