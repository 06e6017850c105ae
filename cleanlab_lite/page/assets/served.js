// The served page asks the server for its rows, and shows a decision only once that is on disk.
const token = new URLSearchParams(location.search).get("token");
const address = (path, query) => `${path}?${new URLSearchParams({ ...query, token })}`;

async function ask(path, body, query) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path, query), body && post).catch(() => {
    throw new Error("The server does not answer, so nothing was saved. Start ilfb review again.");
  });
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const backend = {
  version: null,
  preview: (row) => data.has_pictures && address(`/picture/${row}`),
  fullImage: (row) => data.has_pictures && address(`/picture/${row}`, { full: "" }),
  members: (cluster) => ask(`/api/cluster/${cluster}`),
  shown: () => undefined,
  query: (filters) => ask("/api/rows", undefined, filters),

  async decide(changes) {
    await ask("/api/decide", changes);
    return this.status();
  },

  // Another tab or a new scan may have changed things.
  async status() {
    const status = await ask("/api/status");
    if (status.scan !== data.scan) location.reload();
    if (status.version !== this.version) lines = byName(await ask("/api/decisions"));
    this.version = status.version;
    return status;
  },

  load: async (file) => ask("/api/load", { name: file.name, text: await file.text() }),

  async start(onChange) {
    $("state").value = "undecided";
    if (sessionStorage.getItem("rescored")) say("Rescored with your decisions. The noise rate and the charts still count the errors that you have decided on.");
    sessionStorage.removeItem("rescored");
    setInterval(() => document.hidden || inTurn(() => this.status().then(onChange, () => {})), 2000);
    $("rescore").onclick = () =>
      busy($("rescore"), "Rescoring. The first time takes as long as a rescan.", async () => {
        await turn;
        await ask("/api/rescore", {});
        sessionStorage.setItem("rescored", "yes");
        location.reload();
      });
    $("export").onclick = () => {
      $("exporter").returnValue = "";
      $("exporter").showModal();
    };
    $("exporter").onclose = ({ target }) =>
      target.returnValue &&
      busy($("export"), "Exporting.", async () => {
        const done = await ask("/api/export", { dest: $("dest").value, relabel: $("relabel").checked });
        const changes = Object.entries(done.changes).map(([change, count]) => `${number(count)} ${change}`);
        say([`Wrote ${plural(done.pictures ?? done.written, "image")} to ${done.dest}: ${changes.join(", ") || "no changes"}.`, ...done.warnings].join(" "));
      });
  },
};

async function busy(button, text, work) {
  button.disabled = true;
  say(text);
  await work().catch((error) => say(error.message));
  button.disabled = false;
}
