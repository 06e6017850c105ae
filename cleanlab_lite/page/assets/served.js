// The served page asks the server for its rows, and shows a decision only once that is on disk.
const POLL_MS = 2000;
const token = new URLSearchParams(location.search).get("token");

// A proxy may serve the page below any path.
const address = (path, query) => `${location.pathname.replace(/\/?$/, "/")}${path}?${new URLSearchParams({ ...query, token })}`;

async function ask(path, body, query) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(`api/${path}`, query), body && post).catch(() => {
    throw new Error(`The server does not answer${path === "status" ? "" : ", so nothing was saved"}. Start ilfb review again.`);
  });
  const answer = await response.json().catch(() => ({ error: `A proxy answered with the status ${response.status}, in place of ilfb review.` }));
  if (!response.ok || answer.error) throw new Error(answer.error);
  return answer;
}

const imageAt = (row, query) => data.has_images && address(`picture/${row}`, { ...query, scan: data.scan });

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(",")[1] ?? ""), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
}

// What is typed after a reload would be taken for decisions. The keys that wait are dropped.
function reloadUnlessTyping() {
  if (isAsking() || document.activeElement.matches("input, select")) return;
  say("");
  backend.interrupts = true;
  location.reload();
  return new Promise(() => {});
}

const backend = {
  interrupts: false,
  key: token?.slice(0, 6),
  firstState: "undecided",
  preview: (row, blind) => imageAt(row, blind && { blind }),
  wholeImage: ({ row }) => imageAt(row, { whole: "" }),
  fullImage: ({ row, blind }) => imageAt(row, { full: "", ...(blind && { blind }) }),
  regions: ({ row, blind }) => ask(`regions/${row}`, undefined, { scan: data.scan, ...(blind && { blind }) }),
  members: (cluster) => ask(`cluster/${cluster}`),
  shown: () => undefined,
  query: (wanted) => ask("rows", undefined, wanted),
  decide: async (lines) => (await ask("decide", lines)).step,
  undo: (step) => ask("undo", { step }),
  load: async (file, answer) => ask("load", { name: file.name, content: await base64Of(file), ...answer }),
  lastStep: () => (status.is_scored ? ["Export", () => $("export").click()] : ["Rescore", () => $("rescore").click()]),
  paint: () => paintAudit(),

  // After a new scan, the rows of this page mean nothing.
  async status(rows, only) {
    const latest = await ask("status", { rows, only });
    if (latest.scan === data.scan) return latest;
    inTurn(reloadUnlessTyping);
    throw new Error("The scores are new. The page reloads once you leave the box or the dialog that you are in.");
  },

  // Another tab, another program or a new scan may change things.
  start() {
    const poll = () => document.hidden || refreshing || repaint();
    setInterval(poll, POLL_MS);
    document.onvisibilitychange = poll;
    wireCommands();
  },
};
