// What all the scripts share. Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const labelled = data.classes.length > 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
const percent = (share) => `${(100 * (share < 1 ? Math.min(share, 0.999) : 1)).toFixed(share < 0.1 || (share > 0.9 && share < 1) ? 1 : 0)}%`;

// The decisions, as lines of decisions.csv. A line with no decision has been cleared.
const nameOf = ({ id, sha256 }) => `${sha256 ?? ""} ${id}`;
const byName = (lines) => new Map(lines.map((line) => [nameOf(line), line]));
let lines = new Map();

function decisionOn(sample) {
  const line = lines.get(nameOf(sample));
  const stale = line?.given_label && sample.label && line.given_label !== sample.label;
  return line?.decision && !stale ? line : undefined;
}

const decidedLines = () => [...lines.values()].filter((line) => line.decision);
