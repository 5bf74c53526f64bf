// The views that are made of plots: accuracy, and sweeps.

const columnsByBackend = new Map(data.columns.map((column) => [column.backend, column]));

/** One line for each backend, and a second for its modelled results. */
function linesOf(curves, columns) {
  return columns.flatMap((column) => {
    const own = curves.filter(([, backend]) => backend === column.backend);
    const groups = groupBy(own, ([id]) => isModelled(column, casesById.get(id)));
    return [...groups].map(([modelled, group]) => {
      return { column, modelled, points: group.flatMap(([, , points]) => points) };
    });
  });
}

/** The backends that have errors for these cases, and all of them zero. */
function exactBackends(items, columns) {
  const isExact = (column) => {
    const errors = items.map((item) => errorOf(column, item)).filter((error) => error !== null);
    return errors.length > 0 && errors.every((error) => error === 0);
  };
  return columns.filter(isExact).map((column) => column.backend);
}

let accuracyTurn = 0;

/** A plot for each op: of the chosen dtype, or else of float32 where there is one. */
async function showAccuracy(state) {
  const turn = ++accuracyTurn;
  const plots = replaceContent(byId("accuracy-plots"));
  const columns = visibleColumns(state);
  const errorless = [];
  byId("no-plots").hidden = byId("errorless").hidden = true;
  for (const [op, items] of groupBy(selectedCases(state), opOf)) {
    if (items[0].family !== "unary" && !("curves" in blocksOf(op))) continue;
    const curves = (await layer(op, "curves")) ?? [];
    if (turn !== accuracyTurn) return; // the reader has changed the filters meanwhile
    const byDtype = groupBy(items, (item) => item.dtype);
    const everyDtype = searchWords(state).length > 0 || !byDtype.has("float32");
    for (const dtype of everyDtype ? byDtype.keys() : ["float32"]) {
      const ids = new Set(byDtype.get(dtype).map((item) => item.id));
      const lines = linesOf(curves.filter(([id]) => ids.has(id)), columns);
      const exact = exactBackends(byDtype.get(dtype), columns);
      const measured = columns.filter((column) =>
        byDtype.get(dtype).some((item) => errorOf(column, item) !== null),
      );
      const href = linkTo({ q: `${op}/${dtype}/` }, "");
      const title = el("a", { href }, el("b", {}, items[0].op), ` ${dtype}`);
      const erring = lines.some((line) => line.points.some(([, error]) => error !== 0));
      if (erring) plots.append(errorPlot(title, lines, exact));
      else if (exact.length && exact.length === measured.length) errorless.push(title);
    }
    if (blocksOf(op).curves === null) plots.append(leftOutNote(`The plot of ${op}`));
  }
  replaceContent(byId("errorless"), "Exact wherever they ran, so not plotted: ", errorless);
  byId("errorless").hidden = errorless.length === 0;
  byId("no-plots").hidden = plots.childElementCount + errorless.length > 0;
}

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
    return errorPlot(title, lines.filter((line) => line.points.length));
  });
  replaceContent(byId("sweep-plots"), plots);
}
