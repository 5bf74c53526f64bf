// The views that are made of plots: accuracy, and sweeps.

const columnsByBackend = new Map(data.columns.map((column) => [column.backend, column]));

/** One line for each backend that made any error, and a second for its modelled results. */
function linesOf(curves, items, columns) {
  const ids = new Set(items.map((item) => item.id));
  return columns.flatMap((column) => {
    const own = curves.filter(([id, backend]) => backend === column.backend && ids.has(id));
    const groups = groupBy(items, (item) => isModelled(column, item));
    return [...groups]
      .map(([modelled, group]) => {
        const shown = own.filter(([id]) => isModelled(column, casesById.get(id)) === modelled);
        const points = shown.flatMap(([, , each]) => each);
        return { column, modelled, points, largest: largestError(column, group) };
      })
      .filter(({ points, largest }) => points.length || largest.finite > 0 || largest.infinite);
  });
}

/** What a plot of these cases leaves out: the backends that were exact, or that gave no values. */
function plotNotes(items, columns, lines) {
  const measured = (column, item) => column.errors[item.index] !== null;
  const exact = columns.filter(
    (column) =>
      items.some((item) => measured(column, item)) && !lines.some((line) => line.column === column),
  );
  const gaps = columns.flatMap((column) => {
    const unmeasured = items.filter((item) => !measured(column, item));
    const why = (item) =>
      `${statusOf(column, item) ?? "not in run"} ${excusedCheck(column, item)}`.trim();
    const reasons = [...groupBy(unmeasured, why)].map(([reason, group]) =>
      group.length === items.length
        ? reason
        : `${count(group.length)} of ${count(items.length)} ${reason}`,
    );
    return reasons.length ? [`${column.backend} (${reasons.join(", ")})`] : [];
  });
  return [
    exact.length > 0 && `Exact: ${exact.map((column) => column.backend).join(", ")}`,
    gaps.length > 0 && `No values from: ${gaps.join("; ")}`,
  ].filter(Boolean);
}

let latestDrawing = 0;

/** A plot or a line of text for each op: of the chosen dtype, or else of float32 if it has one. */
async function showAccuracy(state) {
  const drawing = ++latestDrawing;
  const plots = replaceContent(byId("accuracy-plots"));
  const columns = visibleColumns(state);
  const [exact, inexact, unmeasured] = [[], [], []];
  byId("no-plots").hidden = byId("unplotted").hidden = true;
  for (const [op, ofOp] of groupBy(selectedCases(state), opOf)) {
    if (ofOp[0].family !== "unary" && !("curves" in blocksOf(op))) continue;
    const curves = (await layer(op, "curves")) ?? [];
    if (drawing !== latestDrawing) return; // the reader has changed the filters meanwhile
    if (blocksOf(op).curves === null) plots.append(leftOutNote(`The plot of ${op}`));
    const byDtype = groupBy(ofOp, (item) => item.dtype);
    const everyDtype = state.has("q") || !byDtype.has("float32");
    for (const dtype of everyDtype ? byDtype.keys() : ["float32"]) {
      const items = byDtype.get(dtype);
      const inUlp = data.columns.some((column) => largestError(column, items).finite !== null);
      if (!inUlp) continue; // its output is not a float, or no backend gave any
      const lines = linesOf(curves, items, columns);
      const notes = plotNotes(items, columns, lines);
      const href = linkTo({ q: `${op}/${dtype}/` }, "");
      const title = el("a", { href }, el("b", {}, items[0].op), ` ${dtype}`);
      const isMeasured = columns.some((column) => largestError(column, items).finite !== null);
      const complete = columns.every((column) => items.every((item) => !lostValues(column, item)));
      if (lines.some((line) => line.points.some(([, error]) => error !== 0))) {
        plots.append(errorPlot(title, lines, notes));
      } else if (lines.length === 0 && complete) {
        (isMeasured ? exact : unmeasured).push(title);
      } else {
        const errors = lines.map((line) => [
          line.column.backend,
          " ",
          errorLabel(line.largest),
          " · ",
        ]);
        inexact.push(el("p", {}, title, ": ", errors, el("small", {}, notes.join(". "))));
      }
    }
  }
  replaceContent(byId("errorless"), exact.length > 0 && "Exact wherever they ran: ", exact);
  replaceContent(byId("inexact"), inexact);
  const none = "Not measured, since no case gave values: ";
  replaceContent(byId("unmeasured"), unmeasured.length > 0 && none, unmeasured);
  const listed = exact.length + inexact.length + unmeasured.length;
  byId("unplotted").hidden = listed === 0;
  byId("no-plots").hidden = plots.childElementCount + listed > 0;
}

/** Whether a fault, such as a crash, kept the case's values from being measured. */
const lostValues = (column, item) =>
  column.errors[item.index] === null &&
  ["known", "unchecked", ...FAILURES].includes(statusOf(column, item));

function showSweeps() {
  const inputsOf = (sweep) => (sweep.range ? `float32, ${sweep.range.join(" to ")}` : "float32");
  const groups = groupBy(data.sweeps, (sweep) => `${sweep.op} ${inputsOf(sweep)}`);
  const plots = [...groups.values()].map((sweeps) => {
    const lines = sweeps.map(({ backend, modelled, curve }) => {
      const column = columnsByBackend.get(backend) ?? { backend, kind: "", profile: "" };
      return { column, modelled, points: curve };
    });
    const title = el(
      "span",
      {},
      el("b", {}, sweeps[0].op),
      ` ${inputsOf(sweeps[0])} `,
      sweeps.some((sweep) => !sweep.complete) && el("span", { class: "mark" }, "incomplete"),
    );
    return errorPlot(
      title,
      lines.filter((line) => line.points.length),
    );
  });
  replaceContent(byId("sweep-plots"), plots);
}
