// What only the server can do: rescore, export and audit.
async function busy(button, text, work) {
  button.disabled = true;
  say(text);
  await turn;
  await work().catch((error) => say(error.message));
  button.disabled = false;
}

const exportForm = () => ({ dest: $("dest").value, relabel: $("relabel").checked, label_unlabeled: $("label-unlabeled").checked, select: $("export-select").value });
const writtenBy = ({ format, pictures, written }) => plural(pictures ?? written, format === "label-studio" ? "Label Studio task" : "image");

async function showExportPlan() {
  const form = JSON.stringify(exportForm());
  $("write").disabled = true;
  const plan = await ask("plan", exportForm()).catch((error) => ({ warnings: [error.message] }));
  if (form !== JSON.stringify(exportForm())) return;
  const changes = Object.entries(plan.changes ?? {}).map(([change, count]) => tableRow(number(count), change));
  const lead = plan.dest && element("p", {}, "This writes ", element("b", {}, writtenBy(plan)), ` to ${plan.dest}. The data stays as it is.`);
  const warnings = plan.warnings.map((text) => element("p", { className: "warning" }, text));
  $("export-plan").replaceChildren(...[lead, element("table", { className: "rounds" }, ...changes), ...warnings].filter(Boolean));
  $("write").disabled = !plan.dest;
}

async function writeExport() {
  const done = await ask("export", exportForm());
  const changes = Object.entries(done.changes).map(([change, count]) => `${number(count)} ${change}`);
  $("exporter").close();
  say(sentences(`Wrote ${writtenBy(done)} to ${done.dest}: ${changes.join(", ") || "no changes"}.`, ...done.warnings));
}

function paintAudit() {
  const { audit } = status;
  const share = (rate) => `${(100 * rate).toFixed(1)}%`;
  const figure = (title, ...keys) => {
    const [rate, low, high] = keys.map((key) => share(audit[key]));
    return element("p", {}, `${title}: `, element("b", {}, rate), ` (95% interval ${low} to ${high})`);
  };
  const text = (words) => element("p", {}, words);
  const result = !audit
    ? [text("The noise rate is only the model's estimate. To measure the true rate, draw a random sample and judge it. Draw it after your last rescore.")]
    : audit.pending
      ? [text(`${number(audit.size - audit.pending)} of ${number(audit.size)} judged. The result appears here after the last.`)]
      : [
          text(`From ${plural(audit.size, `judged ${task.noun}`)}, the share that is wrong or off-topic:`),
          figure("As scanned", "error_rate", "low", "high"),
          figure("As export would be", "remaining_rate", "remaining_low", "remaining_high"),
          ...audit.warnings.map((warning) => element("p", { className: "warning" }, warning)),
        ];
  if ($("audit-result").textContent === result.map(({ textContent }) => textContent).join("")) return;
  $("audit-result").replaceChildren(...result);
  Object.assign($("draw"), { textContent: audit ? "Draw a new sample" : "Draw a sample", className: audit ? "" : "primary" });
  if (audit && !audit.pending && asked().view === "audit") {
    $("viewer").close();
    setTimeout(() => inTurn(() => $("audit").scrollIntoView({ block: "center" })));
  }
}

function wireCommands() {
  $("rescore").onclick = () =>
    busy($("rescore"), "Rescoring. The first time takes as long as a rescan.", async () => {
      await ask("rescore", {});
      say("");
      await repaint();
    });
  $("export").onclick = $("export-selection").onclick = () =>
    inTurn(() => {
      $("export-select").value = asked().view === "selection" ? filters.select : "";
      answerOf($("exporter"));
      showExportPlan();
    });
  $("dest").oninput = $("export-select").oninput = $("relabel").onchange = $("label-unlabeled").onchange = showExportPlan;
  $("selection").onsubmit = (event) => {
    event.preventDefault();
    const select = $("select").value.trim();
    document.activeElement.blur();
    say("");
    inTurn(() => go({ ...filters, select }));
  };
  $("exporter").querySelector("form").onsubmit = (event) => {
    if (!event.submitter.value) return;
    event.preventDefault();
    busy($("write"), "Exporting.", writeExport);
  };
  $("audit").onsubmit = (event) => {
    event.preventDefault();
    busy($("draw"), "Drawing.", async () => {
      const { warnings } = await ask("audit", { size: $("audit-size").valueAsNumber });
      document.activeElement.blur();
      await inTurn(() => go({ ...UNFILTERED, view: "audit" }));
      say(sentences(...warnings));
    });
  };
}
