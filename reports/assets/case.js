// One case, on every backend.

const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;

/**
 * The same words as conformance.results.repro_command gives, which a browser test checks. The fuzzer
 * saves only its finds, so any other of its graphs is generated again from the seed and the index.
 */
function reproCommand(item, column, row) {
  const [, seed, index] = (data.fuzzOptions !== null && /seed(\d+)-(\d+)$/.exec(item.id)) || [];
  const backend = `-b ${shellWord(column.backend)}`;
  const words =
    seed && !FAILURES.includes(statusOf(column, item))
      ? ["fuzz", backend, `--seed ${seed} --start ${index} --count 1`, data.fuzzOptions]
      : ["repro", shellWord(item.id), backend, data.reproOptions];
  words.push(...(row.after ?? []).map((id) => `--after ${shellWord(id)}`));
  const command = ["conformance", ...words].filter(Boolean).join(" ");
  const unbroken = command.split(" ").map((word, i) => [i > 0 && " ", el("span", {}, word)]);
  const button = el("button", { type: "button", "data-copy": "", "aria-live": "polite" }, "Copy");
  return el("div", { class: "command" }, el("code", {}, unbroken), button);
}

function leftOutNote(what) {
  return el("p", { class: "hint" }, `${what} did not fit in this page. See results.json.`);
}

/** A number as "0.1 (0x1.99999ap-4)", with the hex in small type. */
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
  const entry = deviationsByKey.get(key);
  if (!entry) return null;
  const uses = entry.uses.reduce((sum, [, places]) => sum + places.length, 0);
  const href = linkTo({ view: "deviations", deviation: key }, "");
  return el(
    "div",
    { class: "excuse" },
    el(
      "b",
      {},
      entry.excuses_anything ? "A deviation that would excuse any answer. " : "Known deviation. ",
    ),
    entry.reason,
    el("small", {}, [entry.limits, entry.file].filter(Boolean).join(" · ")),
    el("a", { href }, `This entry and its ${counted(uses, "result")}`),
  );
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
  const inUlp = column.errors[item.index] !== null;
  const bound = inUlp && worst.bound !== null && `${figure(worst.bound)} ULP`;
  const error = {
    finite: worst.ulp,
    infinite: worst.ulp === null,
    modelled: isModelled(column, item),
  };
  const wrong = (details.rows.get(column.backend).findings ?? []).some(
    ({ check }) => check === "value",
  );
  return [
    el(
      "h4",
      {},
      wrong && !worst.joint ? "Worst wrong element" : "Least accurate element",
      place && el("small", {}, ` at [${worst.index.join(", ")}]`),
    ),
    facts([
      ["Input", worst.inputs.length > 0 && worst.inputs.map(numberText)],
      ["Its error", inUlp && errorLabel(error)],
      ["Its bound", bound],
      ["Rule", worst.rule],
    ]),
    el("dl", { class: "answers" }, tile("wanted", worst.wanted, "wanted"), tiles),
  ];
}

/** The RMS error or the bias of all the values, as a bar beside its limit. */
function jointError({ statistic, measured, limit }) {
  const times = Math.abs(measured) / limit;
  const percent = (share) => `${figure(100 * Math.abs(share))}%`;
  const [name, found, allowed] =
    statistic === "bias"
      ? ["Bias", `${percent(measured)} too ${measured > 0 ? "large" : "small"}`, percent(limit)]
      : ["RMS error", `${figure(times)} times the limit`, ""];
  const bar = (status, share, text) =>
    el(
      "span",
      { class: "gauge", "data-status": status },
      el("i", { style: `width:${60 * share}%` }),
      text,
    );
  return [
    el("h4", {}, "All values together", el("small", {}, " Each alone is within its bound.")),
    facts([
      [name, bar("fail", 1, found)],
      ["Limit", bar("unjudged", 1 / times, allowed)],
    ]),
  ];
}

function listing(title, text, open = false) {
  const lines = el("small", {}, counted(text.trimEnd().split("\n").length, "line"));
  const summary = el("summary", {}, title, " ", lines);
  return el(
    "details",
    { class: "listing", open: open ? "" : null },
    summary,
    el("pre", { tabindex: 0 }, text),
  );
}

const unstableWords = (row) =>
  row.unstable === "order" ? "depends on earlier cases" : row.unstable;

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
  const notices = [
    !JUDGED.includes(status) && status !== "unavailable" && meanings.get(status),
    isModelled(column, item) && modelled,
    isStatistical(column, item) && `The bound is statistical. ${meanings.get("statistical")}`,
    passesLoosely(column, item) && `This passes under ${column.profile}, and does not meet strict.`,
  ];
  const largest = errorLabel(largestError(column, [item]));
  return el(
    "section",
    { class: "diagnosis" },
    el(
      "h3",
      {},
      statusLabel(status),
      ` on ${column.backend} `,
      [kindTag(column.kind), " ", profileTag(column.profile), " "],
      row.unstable && el("span", { class: "mark" }, unstableWords(row)),
    ),
    notices.map((text) => text && el("p", { class: "notice" }, text)),
    details.leftOut(failed ? "failures" : status === "pass" ? "passes" : "others") &&
      leftOutNote("The diagnosis"),
    row.reason && el("p", { class: "message" }, row.reason),
    (row.findings ?? []).map(findingNote),
    facts([
      ["Compared", row.values > 0 && counted(row.values, "value")],
      ["Largest error", largest && [largest, el("small", {}, " of any value, wrong or allowed")]],
      ["Held to", row.values > 0 && column.profile],
      ["Meets", row.meets],
      ["Allowed by", row.allowed_by?.join(", ")],
      ["Shrinks to", row.smallest?.graph],
      ["Explained if", row.habits?.join(", and ")],
      ["Checks", checks.length > 0 && checks],
      ["Notes", row.notes?.join("\n")],
    ]),
    row.worst?.joint && jointError(row.worst.joint),
    row.worst && worstElement(item, column, details),
    row.error_map?.rows.length > 0 && [
      el("h4", {}, row.worst?.joint ? "Elements that carry the error" : "Wrong elements"),
      errorMap(row.error_map),
    ],
    el("h4", {}, "Reproduce"),
    reproCommand(item, column, row),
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
      el("b", {}, breakable(column.backend)),
      profileTag(column.profile),
      el(
        "span",
        {},
        statusLabel(statusOf(column, item)),
        " ",
        faultTag(excusedCheck(column, item)),
      ),
      column.errors[item.index] !== null && el("small", {}, "largest error"),
      errorLabel(largestError(column, [item])),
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
  const lines = linesOf(curves, [item], columns);
  const present = columns.filter((column) => presentColumns.includes(column));
  const needs = details.record.features ?? [];
  return [
    backend &&
      chosen.backend !== backend &&
      el(
        "p",
        { class: "notice" },
        `This case has no result on ${backend}, so ${chosen.backend} is shown.`,
      ),
    item.nodes.length > 0 &&
      el(
        "p",
        { class: "nodes" },
        item.nodes.length > 1 ? "Nodes " : "Node ",
        item.nodes.map((node) => `${nodeLabel(node)} (${node.op})`).join(", "),
      ),
    details.record.graph && el("pre", { class: "graph" }, details.record.graph),
    needs.length > 0 &&
      el(
        "p",
        { class: "hint" },
        `Needs ${needs.length > 1 ? "the features" : "the feature"} ${needs.join(", ")}.`,
      ),
    columns.length > 1 && backendChooser(item, columns, chosen),
    diagnosis(item, chosen, details),
    errorPlot(el("b", {}, "All backends"), lines, plotNotes([item], present, lines)),
  ];
}

async function showCase(state) {
  const dialog = byId("case");
  const id = state.get("case");
  if (!id || namesAnotherRun(state)) return dialog.close();
  const item = casesById.get(id);
  const content = item
    ? await caseContent(item, state.get("on"))
    : el("p", { class: "notice" }, "This run has no such case.");
  if (currentState().toString() !== state.toString()) return; // the reader has moved on
  const choosing = document.activeElement.closest(".chooser");
  const another = !dialog.open || byId("case-title").textContent !== id;
  byId("case-title").textContent = id;
  replaceContent(byId("case-body"), content);
  if (!dialog.open) dialog.showModal();
  if (another) dialog.scrollTop = 0;
  if (choosing) dialog.querySelector("[aria-pressed=true]")?.focus();
}
