// The matrix: a tree of family, op, dtype and case, by backends.

const LEVELS = ["family", "op", "dtype", "variant"];
const FEW_ROWS = 40;

// A cell takes the first of these that it holds. "?" is any status that this version lacks.
const SEVERITY = [
  ...FAILURES,
  ...["not-run", "?", "known", "pass", "compiled", "unjudged", "unsupported", "unavailable"],
];
const severity = (status) => SEVERITY.indexOf(SEVERITY.includes(status) ? status : "?");
const severities = data.statuses.map(severity);

/** Counts by status, the worst error, and the case that a reader would want to see first. */
function summarise(column, items) {
  const counts = data.statuses.map(() => 0);
  const cell = { counts, total: 0, error: null, modelled: false, item: null, code: null };
  for (const item of items) {
    const code = column.outcomes[item.index];
    if (code === null) continue;
    const error = errorOf(column, item);
    counts[code] += 1;
    cell.total += 1;
    const worse = cell.item ? severities[cell.code] - severities[code] : 1;
    if (worse > 0 || (worse === 0 && error > errorOf(column, cell.item))) {
      Object.assign(cell, { item, code });
    }
    if (error !== null && (cell.error === null || error > cell.error)) cell.error = error;
    cell.modelled ||= isModelled(column, item);
  }
  return cell;
}

function matrixCell(column, items, state) {
  const cell = summarise(column, items);
  if (!cell.item) return el("td", { class: "none" }, "not in run");
  const status = data.statuses[cell.code];
  const shares = data.statuses.map((name, code) => [name, cell.counts[code]]).filter(([, n]) => n);
  const mixed = shares.length > 1;
  const target = { case: cell.item.id, on: column.backend };
  const link = el(
    "a",
    {
      href: column.report ? column.report + linkTo(target, "") : linkTo(target, state),
      title: shares.map(([name, n]) => `${count(n)} ${name}`).join(", "),
      tabindex: -1,
    },
    statusLabel(status, mixed ? `${count(cell.counts[cell.code])} ${status}` : status),
    " ",
    errorLabel(cell.error, cell.modelled),
    mixed &&
      el(
        "span",
        { class: "bar", "aria-label": `of ${count(cell.total)}`, role: "img" },
        shares.map(([name, n]) => el("i", { "data-status": name, style: `flex-grow:${n}` })),
      ),
  );
  return el("td", { "data-status": status }, link);
}

function caseHeading(item, columns, state) {
  const name = item.variant || item.id;
  if (columns[0]?.report) return el("span", { class: "name", tabindex: 0 }, name);
  return el("a", { class: "name", href: linkTo({ case: item.id, on: "" }, state) }, name);
}

function groupHeading(name, path, size, open, state) {
  const toggled = state.getAll("toggle");
  const toggle = toggled.includes(path) ? toggled.filter((p) => p !== path) : [...toggled, path];
  return el(
    "button",
    { class: "name", type: "button", "aria-expanded": open, onclick: () => update({ toggle }) },
    el("span", {}, name || "(none)"),
    " ",
    el("small", {}, count(size)),
  );
}

/** How many levels start open: ops always show, and so does as much more as fits a screen. */
function openDepth(items) {
  if (items.length <= FEW_ROWS) return 3;
  const dtypeRows = new Set(items.map((item) => `${opOf(item)}/${item.dtype}`));
  return dtypeRows.size <= FEW_ROWS ? 2 : 1;
}

function matrixRows(selected, columns, state) {
  const rows = [];
  const depthOpen = openDepth(selected);
  const toggled = new Set(state.getAll("toggle"));
  const addRow = (depth, path, heading, items) => {
    const cells = columns.map((column) => matrixCell(column, items, state));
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
    el("b", {}, column.backend),
    " ",
    kindTag(column.kind),
    column.report && el("a", { class: "platform", href: column.report }, column.platform),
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
  table.hidden = selected.length === 0;
  table.parentElement.classList.toggle("wide", table.offsetWidth > table.parentElement.clientWidth);
  byId("no-match").hidden = selected.length > 0;
  const all = plural(cases.length, "case");
  byId("shown").textContent =
    selected.length === cases.length ? all : `${count(selected.length)} of ${all}`;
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
