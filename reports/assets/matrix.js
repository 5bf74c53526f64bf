// The matrix: a row for each family, op, dtype and case, and a column for each backend.

const LEVELS = ["family", "op", "dtype", "variant"];
const FEW_ROWS = 40;
const MOST_OP_ROWS = 80;
const FAMILIES = new Map(
  Object.entries({
    unary: "one operand",
    binary: "two or more operands",
    reduce: "sums, extremes, scans",
    matmul: "matrix products",
    softmax: "and normalisation",
    cast: "between dtypes",
    layout: "views and copies",
    fused: "chains of ops",
    state: "outputs and updates",
    replay: "captured programs",
    dynamic: "sizes set per call",
    devices: "transfers, shards",
    schedule: "other tilings",
    conv: "pooling and resizing too",
    attention: "masks, heads, caches",
    index: "gather, scatter, sort",
    quantized: "low precision",
    gradient: "derivatives",
    model: "real networks",
    fuzz: "random programs",
  }),
);

function caseHeading(item, columns, state) {
  const name = item.nodes.length === 1 ? nodeLabel(item.nodes[0]) : item.variant || item.id;
  if (columns[0]?.platform) return el("span", { class: "name", tabindex: 0 }, name);
  return el("a", { class: "name", href: linkTo({ case: item.id, on: "" }, state) }, name);
}

function groupHeading(name, path, size, open, state) {
  const toggled = state.getAll("toggle");
  const toggle = toggled.includes(path) ? toggled.filter((p) => p !== path) : [...toggled, path];
  return el(
    "button",
    { class: "name", type: "button", "aria-expanded": open, onclick: () => update({ toggle }) },
    el(
      "span",
      {},
      name || "(none)",
      FAMILIES.has(path) && el("small", { class: "about" }, FAMILIES.get(path)),
    ),
    " ",
    el("small", {}, count(size)),
  );
}

/** How many levels start open: as many as keep the table short. */
function openDepth(items) {
  if (items.length <= FEW_ROWS) return 3;
  if (new Set(items.map((item) => `${opOf(item)}/${item.dtype}`)).size <= FEW_ROWS) return 2;
  const oneFamily = items.every((item) => item.family === items[0].family);
  return oneFamily || new Set(items.map(opOf)).size <= MOST_OP_ROWS ? 1 : 0;
}

function matrixRows(selected, columns, state) {
  const rows = [];
  const depthOpen = Math.max(openDepth(selected), state.has("ops") ? 1 : 0);
  const toggled = new Set(state.getAll("toggle"));
  const addRow = (depth, path, heading, items) => {
    const cells = columns.map((column) => matrixCell(column, items, LEVELS[depth], state));
    const attributes = { class: LEVELS[depth], "data-path": path };
    rows.push(el("tr", attributes, el("th", { scope: "row" }, heading), cells));
  };
  const addLevel = (items, depth, parent) => {
    if (depth === LEVELS.length - 1) {
      for (const item of items) addRow(depth, item.id, caseHeading(item, columns, state), [item]);
      return;
    }
    for (const [name, group] of groupBy(items, (item) => item[LEVELS[depth]])) {
      const path = parent + name;
      const open = depth < depthOpen !== toggled.has(path);
      addRow(depth, path, groupHeading(name, path, group.length, open, state), group);
      if (open) addLevel(group, depth + 1, `${path}/`);
    }
  };
  addLevel(selected, 0, "");
  return rows;
}

function columnHeading(column) {
  return el(
    "th",
    { scope: "col" },
    el("b", {}, breakable(column.backend)),
    " ",
    el("span", { class: "tags" }, kindTag(column.kind), " ", profileTag(column.profile)),
    column.platform && el("a", { class: "platform", href: column.reports[0] }, column.platform),
    column.marks.map((mark) => el("span", { class: "mark", title: mark }, mark)),
  );
}

function showMatrix(state) {
  const table = byId("matrix-table");
  const selected = selectedCases(state);
  const columns = visibleColumns(state);
  const focused = table.contains(document.activeElement) && document.activeElement.closest("tr");
  const rows = matrixRows(selected, columns, state);
  const corner = el("th", { scope: "col" }, el("b", {}, "Op"), " ", el("small", {}, "cases"));
  replaceContent(
    table,
    el("thead", {}, el("tr", {}, corner, columns.map(columnHeading))),
    el("tbody", {}, rows),
  );
  table.style.setProperty("--columns", columns.length);
  table.hidden = selected.length === 0 || columns.length === 0;
  table.parentElement.classList.toggle("wide", table.offsetWidth > table.parentElement.clientWidth);
  byId("no-match").hidden = selected.length > 0;
  const all = counted(cases.length, "case");
  byId("shown").textContent =
    selected.length === cases.length ? all : `${count(selected.length)} of ${all}`;
  const openAll = byId("open-all");
  openAll.hidden = table.hidden || openDepth(selected) > 0;
  openAll.textContent = state.has("ops") ? "Show only families" : "Show every op";
  openAll.href = linkTo({ ops: state.has("ops") ? "" : "1", toggle: "" }, state);
  const again = focused && rows.find((row) => row.dataset.path === focused.dataset.path);
  if (again) again.querySelector(".name").focus({ preventScroll: true });
}

/** Tab visits the rows, and the arrow keys reach every cell. */
function moveInMatrix(event) {
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  const cell = event.target.closest("tbody td, tbody th");
  if (!cell || !Object.hasOwn(steps, event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, right] = steps[event.key];
  const { rows } = event.currentTarget;
  let [y, x] = [cell.parentElement.rowIndex + down, cell.cellIndex + right];
  for (; y > 0 && rows[y]?.cells[x]; y += down, x += right) {
    const target = rows[y].cells[x].querySelector("a, .name");
    if (target) return target.focus();
  }
}
