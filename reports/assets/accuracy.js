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

let accuracyTurn = 0;

/** A plot for each op: of the chosen dtype, or else of float32 where there is one. */
async function showAccuracy(state) {
  const turn = ++accuracyTurn;
  const plots = replaceContent(byId("accuracy-plots"));
  byId("no-plots").hidden = true;
  for (const [op, items] of groupBy(selectedCases(state), opOf)) {
    const ids = new Set(items.map((item) => item.id));
    const curves = ((await layer(op, "curves")) ?? []).filter(([id]) => ids.has(id));
    if (turn !== accuracyTurn) return; // the reader has changed the filters meanwhile
    const byDtype = groupBy(curves, ([id]) => casesById.get(id).dtype);
    const everyDtype = searchWords(state).length > 0 || !byDtype.has("float32");
    for (const dtype of everyDtype ? byDtype.keys() : ["float32"]) {
      const href = linkTo({ q: `${op}/${dtype}/` }, "");
      const title = el("a", { href }, el("b", {}, items[0].op), ` ${dtype}`);
      fill(plots, {}, [errorPlot(title, linesOf(byDtype.get(dtype), visibleColumns(state)))]);
    }
    if (blocksOf(op).curves === null) plots.append(leftOutNote(`The plot of ${op}`));
  }
  byId("no-plots").hidden = plots.childElementCount > 0;
}

function showSweeps() {
  const plots = [...groupBy(data.sweeps, (sweep) => sweep.op)].map(([op, sweeps]) => {
    const lines = sweeps.map(({ backend, curve }) => {
      const column = columnsByBackend.get(backend) ?? { backend, kind: "", profile: "" };
      return { column, modelled: column.kind === "emulated", points: curve };
    });
    const title = el("span", {}, el("b", {}, op), " float32");
    return errorPlot(title, lines.filter((line) => line.points.length));
  });
  replaceContent(byId("sweep-plots"), plots);
}
