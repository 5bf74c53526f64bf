// The views that are lists: every failure, and the deviations.

const FAILURES_AT_ONCE = 200;

/** A row of the flat list. `rows` are the op's failures, as the page holds them. */
function failureRow(item, column, rows, state) {
  const [, , row = {}] =
    rows.find(([id, backend]) => id === item.id && backend === column.backend) ?? [];
  const finding = row.findings?.find((each) => !each.deviations);
  const message = (finding?.message ?? row.reason ?? "").split("\n")[0];
  const error = errorLabel(largestError(column, [item]));
  return el(
    "tr",
    {},
    el(
      "th",
      { scope: "row" },
      el("a", { href: caseLink(column, item, state) }, el("code", {}, item.id)),
    ),
    el(
      "td",
      {},
      [
        statusLabel(statusOf(column, item)),
        ` on ${column.backend} `,
        profileTag(column.profile),
        " ",
      ],
      isStatistical(column, item) && statisticalTag(),
      row.unstable && el("span", { class: "mark" }, unstableWords(row)),
      error && el("p", {}, el("small", {}, "largest error "), error),
    ),
    el("td", { class: "hint" }, message.length > 300 ? `${message.slice(0, 297)}...` : message),
  );
}

const listsEachFailure = (state) => state.get("list") === "flat" || state.has("cause");

async function showFailures(state) {
  if (!byId("flat")) return; // the run has none
  const flat = listsEachFailure(state);
  [byId("causes").hidden, byId("failure-list").hidden] = [flat, !flat];
  [byId("by-cause").ariaCurrent, byId("flat").ariaCurrent] = [
    flat ? null : "true",
    flat && !state.has("cause") ? "true" : null,
  ];
  if (!flat) return;
  const columns = visibleColumns(state);
  const isWanted = resultFilter(state);
  const failures = selectedCases(state).flatMap((item) =>
    columns
      .filter((column) => FAILURES.includes(statusOf(column, item)) && isWanted(column, item))
      .map((column) => [item, column]),
  );
  const body = el("tbody");
  const more = el("button", {
    type: "button",
    class: "more",
    hidden: "",
    onclick: () => addRows(),
  });
  let listed = 0;
  const addRows = async () => {
    more.hidden = true;
    const next = failures.slice(listed, (listed += FAILURES_AT_ONCE));
    for (const [op, group] of groupBy(next, ([item]) => opOf(item))) {
      const rows = (await layer(op, "failures")) ?? [];
      body.append(...group.map(([item, column]) => failureRow(item, column, rows, state)));
    }
    more.hidden = listed >= failures.length;
    more.textContent = `Show more of the other ${count(failures.length - listed)}`;
  };
  const headings = ["Case", "Result", "What is wrong"].map((text) =>
    el("th", { scope: "col" }, text),
  );
  const table = el(
    "table",
    { class: "table failure-table" },
    el("thead", {}, el("tr", {}, headings)),
    body,
  );
  const none = el("p", { class: "empty" }, "No failure matches these filters.");
  replaceContent(byId("failure-list"), failures.length ? [table, more] : none);
  await addRows();
}

/** An entry is shown if the search finds its words, or any case that it excuses. */
function showDeviations(state) {
  const columns = visibleColumns(state);
  const selected = new Set(selectedCases(state));
  const unsearched = new Set(selectedCases(new URLSearchParams(linkTo({ q: "" }, state).slice(1))));
  const backends = chosenBackends(state).map((name) => name.toLowerCase());
  const words = splitWords((state.get("q") ?? "").toLowerCase()).filter(
    (word) => !backends.includes(word),
  );
  const narrowed = unsearched.size < cases.length || backends.length > 0;
  const only = state.get("deviation");
  const rows = [...document.querySelectorAll(".deviations tbody tr")];
  rows.forEach((row, place) => {
    const entry = data.deviations[place];
    const uses = excusedBy(entry, columns);
    const text = [
      entry.reason,
      entry.check,
      entry.file,
      entry.limits,
      entry.selects,
      entry.cases,
    ].join(" ");
    const inText = words.every((word) => text.toLowerCase().includes(word));
    const found = uses.filter(([, item]) => (inText ? unsearched : selected).has(item));
    row.hidden = (only && only !== entry.key) || !(found.length > 0 || (inText && !narrowed));
    const details = row.querySelector("details");
    if (!details) return;
    const link = ([backend, item]) =>
      el("a", { href: linkTo({ case: item.id, on: backend }, state) }, el("code", {}, item.id));
    const list = () => {
      const items = details.open ? found : [];
      replaceContent(
        details.lastElementChild,
        items.map((use) => el("li", {}, link(use), el("small", {}, ` on ${use[0]}`))),
      );
    };
    details.ontoggle = list;
    details.open = only === entry.key;
    list();
  });
  const shown = rows.filter((row) => !row.hidden).length;
  byId("deviations-shown").textContent =
    shown < rows.length ? `Showing ${count(shown)} of ${count(rows.length)}.` : "";
  byId("no-deviations").hidden = shown > 0;
  document.querySelector(".deviations").hidden = shown === 0;
}
