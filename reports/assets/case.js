// One case, on every backend.

const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;

function reproCommand(item, column) {
  const files = data.caseFiles.flatMap((file) => ["--cases", file]);
  const words = ["conformance", "repro", item.id, "-b", column.backend, ...files];
  const code = el("code", {}, words.map(shellWord).join(" "));
  const copy = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl+C"; // plain HTTP has no clipboard, but the text is selected
    }
  };
  const button = el("button", { type: "button", onclick: copy, "aria-live": "polite" }, "Copy");
  return el("div", { class: "command" }, code, button);
}

function leftOutNote(what) {
  return el("p", { class: "hint" }, `${what} did not fit in this page. See results.json.`);
}

/** A number as "0.1 (0x1.99999ap-4)", with its second spelling set back. */
function numberText(text) {
  const [, plain, exact] = /^(\S+) \((.*)\)$/.exec(text) ?? [null, text, null];
  return el("code", { class: "number" }, plain, exact && [" ", el("small", {}, exact)]);
}

function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  const entries = given.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
  return given.length > 0 && el("dl", { class: "facts" }, entries);
}

function deviationNote(key) {
  if (!Object.hasOwn(data.deviations, key)) return null;
  const { reason, limits, file } = data.deviations[key];
  const source = el("small", {}, [limits, file].filter(Boolean).join(" · "));
  return el("div", { class: "excuse" }, el("b", {}, "Known deviation. "), reason, " ", source);
}

function findingNote({ check, message, deviations = [] }) {
  const text = el("p", { class: "message" }, el("span", { class: "check" }, check), " ", message);
  return el("div", { class: "finding" }, text, deviations.map(deviationNote));
}

/** The worst element of one backend, beside what every other backend gave there. */
function worstElement(item, column, details) {
  const { worst } = details.rows.get(column.backend);
  const place = worst.index.join(",");
  const answers = new Map(Object.entries(details.record.answers?.[place] ?? {}));
  for (const [backend, row] of details.rows) {
    if (row.worst?.index.join(",") === place) answers.set(backend, row.worst.got);
  }
  const tile = (label, text, className) =>
    el("div", { class: className }, el("dt", {}, label), el("dd", {}, numberText(text)));
  const tiles = data.columns
    .filter((each) => answers.has(each.backend))
    .map((each) => {
      const label = [each.backend, isModelled(each, item) && el("i", {}, " modelled")];
      return tile(label, answers.get(each.backend), each === column ? "chosen" : null);
    });
  const inUlp = errorOf(column, item) !== null;
  const bound = inUlp && worst.bound !== null && `${figure(worst.bound)} ULP`;
  return [
    el("h4", {}, "Worst element", place && el("small", {}, ` at [${worst.index.join(", ")}]`)),
    facts([
      ["Input", worst.inputs.length > 0 && worst.inputs.map(numberText)],
      ["Error", inUlp && errorLabel(worst.ulp ?? Infinity, isModelled(column, item))],
      ["Bound", bound],
      ["Rule", worst.rule],
    ]),
    el("dl", { class: "answers" }, tile("wanted", worst.wanted, "wanted"), tiles),
  ];
}

function listing(title, text, open = false) {
  const lines = el("small", {}, plural(text.trimEnd().split("\n").length, "line"));
  const summary = el("summary", {}, title, " ", lines);
  return el("details", { class: "listing", open: open ? "" : null }, summary, el("pre", { tabindex: 0 }, text));
}

function diagnosis(item, column, details) {
  const status = statusOf(column, item);
  const row = details.rows.get(column.backend) ?? {};
  const failed = FAILURES.includes(status);
  const checks = Object.entries(row.checks ?? {}).map(([name, passed]) =>
    statusLabel(passed ? "pass" : "fail", `${name} ${passed ? "passed" : "failed"}`),
  );
  const modelled =
    "These values rest on a model of instructions that the hardware only approximates. " +
    "The hardware's error may differ.";
  return el(
    "section",
    { class: "diagnosis" },
    el("h3", {}, statusLabel(status), ` on ${column.backend} `, kindTag(column.kind)),
    isModelled(column, item) && el("p", { class: "notice" }, modelled),
    details.leftOut(failed ? "failures" : status === "pass" ? "passes" : "others") &&
      leftOutNote("The diagnosis"),
    row.reason && el("p", { class: "message" }, row.reason),
    (row.findings ?? []).map(findingNote),
    facts([
      ["Compared", row.values > 0 && plural(row.values, "value")],
      ["Held to", row.values > 0 && column.profile],
      ["Meets", row.meets],
      ["Checks", checks.length > 0 && checks],
      ["Notes", row.notes?.join("\n")],
    ]),
    row.worst && worstElement(item, column, details),
    row.error_map?.rows.length > 0 && [el("h4", {}, "Wrong elements"), errorMap(row.error_map)],
    el("h4", {}, "Reproduce"),
    reproCommand(item, column),
    row.stderr && listing("stderr", row.stderr, failed),
    details.listings.has(column.backend) && el("h4", {}, "Generated code"),
    (details.listings.get(column.backend) ?? []).map(([title, text]) => listing(title, text)),
    status !== "pass" &&
      details.leftOut(failed ? "failureListings" : "otherListings") &&
      leftOutNote("The generated code"),
  );
}

function backendChooser(item, columns, chosen) {
  const buttons = columns.map((column) =>
    el(
      "button",
      {
        type: "button",
        "data-status": statusOf(column, item),
        "aria-pressed": column === chosen,
        onclick: () => update({ on: column.backend }),
      },
      el("b", {}, column.backend),
      statusLabel(statusOf(column, item)),
      errorLabel(errorOf(column, item), isModelled(column, item)),
    ),
  );
  return el("div", { class: "chooser", role: "group", "aria-label": "Backend" }, buttons);
}

async function caseContent(item, backend) {
  const details = await detailsOf(item);
  const columns = data.columns.filter((column) => statusOf(column, item) !== null);
  const rank = (column) => severity(statusOf(column, item));
  const chosen =
    columns.find((column) => column.backend === backend) ??
    columns.reduce((worst, column) => (rank(column) < rank(worst) ? column : worst));
  const curves = [...details.curves].map(([name, points]) => [item.id, name, points]);
  return [
    details.record.graph && el("pre", { class: "graph" }, details.record.graph),
    backendChooser(item, columns, chosen),
    diagnosis(item, chosen, details),
    errorPlot(el("b", {}, "All backends"), linesOf(curves, columns), exactBackends([item], columns)),
  ];
}

async function showCase(state) {
  const dialog = byId("case");
  const id = state.get("case");
  if (!id) return dialog.close();
  const item = casesById.get(id);
  const content = item
    ? await caseContent(item, state.get("on"))
    : el("p", { class: "notice" }, "This run has no such case.");
  if (currentState().toString() !== state.toString()) return; // the reader has moved on
  const choosing = document.activeElement.closest(".chooser");
  byId("case-title").textContent = id;
  replaceContent(byId("case-body"), content);
  if (!dialog.open) dialog.showModal();
  if (choosing) dialog.querySelector("[aria-pressed=true]")?.focus();
}
