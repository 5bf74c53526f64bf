// The matrix: a tree of family, op, dtype and case, by backends.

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

// A cell takes the first of these that it holds. "?" is any status that this version lacks.
const SEVERITY = [
  ...FAILURES,
  ...[
    "not-run",
    "?",
    "unchecked",
    "known",
    "pass",
    "compiled",
    "unjudged",
    "unsupported",
    "unavailable",
  ],
];
const severity = (status) => SEVERITY.indexOf(SEVERITY.includes(status) ? status : "?");
const severities = data.statuses.map(severity);

/** Among excused results a crash comes first, then a stray write, wrong values and static checks. */
function gravity(check) {
  if (check.startsWith("static:")) return 5;
  const place = ["crash", "timeout", "error", "memory", "value"].indexOf(check);
  return place < 0 ? 3 : place;
}
const gravities = data.checks.map(gravity);

/** Counts by status, and the case that a reader would want to see first. */
function summarise(column, items) {
  const cell = { counts: data.statuses.map(() => 0), item: null, loose: 0, statistical: false };
  let worst = null;
  for (const item of items) {
    const code = column.outcomes[item.index];
    if (code === null) continue;
    cell.counts[code] += 1;
    cell.loose += passesLoosely(column, item);
    cell.statistical ||= isStatistical(column, item);
    const error = hasInfiniteError(column, item) ? Infinity : (column.errors[item.index] ?? -1);
    const rank = severities[code] * 10 + gravities[column.checks[item.index]];
    if (!worst || rank < worst.rank || (rank === worst.rank && error > worst.error)) {
      [worst, cell.item] = [{ rank, error }, item];
    }
  }
  return cell;
}

/** What kind of fault an excused result is. Wrong values need no word, since their error shows. */
function faultTag(check, cases = 0) {
  if (check === "" || check === "value") return null;
  const title = `The recorded fault is found by the ${check} check`;
  const word = check.startsWith("static:") ? "static" : check;
  return el("span", { class: "fault", title }, cases ? `${count(cases)} ${word}` : word);
}

function looseTag(column, passes) {
  const title = `${count(passes)} passed only because ${column.profile} allows more than strict`;
  return passes > 0 && el("span", { class: "profile", title }, column.profile);
}

function statisticalTag() {
  return el("span", { class: "mark", title: meanings.get("statistical") }, "statistical");
}

function caseLink(column, item, state) {
  const target = { case: item.id, on: column.backend };
  const report = column.reports[column.sources[item.index] ?? 0];
  return report ? `${report}&${linkTo(target, "").slice(1)}` : linkTo(target, state);
}

function matrixCell(column, items, level, state) {
  const cell = summarise(column, items);
  if (!cell.item) return el("td", { class: "none" }, "not in run");
  const status = statusOf(column, cell.item);
  const shares = data.statuses.map((name, code) => [name, cell.counts[code]]).filter(([, n]) => n);
  const absent = items.length - shares.reduce((sum, [, n]) => sum + n, 0);
  if (absent) shares.push(["not in run", absent]);
  const partial = shares.length > 1;
  const share = cell.counts[column.outcomes[cell.item.index]];
  const check = excusedCheck(column, cell.item);
  const alike = items.filter((item) => excusedCheck(column, item) === check).length;
  const qualifiers = [
    faultTag(check, alike < share ? alike : 0),
    looseTag(column, cell.loose),
    cell.statistical && statisticalTag(),
    level !== "family" && errorLabel(largestError(column, items)), // its ops' errors are unrelated
  ];
  const link = el(
    "a",
    {
      href: caseLink(column, cell.item, state),
      title: [shares.map(([name, n]) => `${count(n)} ${name}`).join(", "), meanings.get(status)]
        .filter(Boolean)
        .join("\n"),
      tabindex: -1,
    },
    el(
      "span",
      {},
      statusLabel(status, partial ? `${count(share)} ${status}` : status),
      partial && [" ", el("small", {}, `of ${count(items.length)}`)],
    ),
    " ",
    el(
      "span",
      { class: "qualifiers" },
      qualifiers.filter(Boolean).map((each) => [each, " "]),
    ),
    partial &&
      el(
        "span",
        { class: "bar", "aria-hidden": true },
        shares.map(([name, n]) => el("i", { "data-status": name, style: `flex-grow:${n}` })),
      ),
  );
  return el("td", { "data-status": status }, link);
}

function caseHeading(item, columns, state) {
  const name = item.variant || item.id;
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

/** How many levels start open: as many as leave a page that can be taken in. */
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
    el("b", {}, column.backend),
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
  const all = plural(cases.length, "case");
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
