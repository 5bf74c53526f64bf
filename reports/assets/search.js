// Which cases and backends the filters and the search box select.

const MOST_EXPANSIONS = 256;
const DTYPE_NAMES = new Map(
  Object.entries({
    half: "float16",
    single: "float32",
    double: "float64",
    bf16: "bfloat16",
    fp8: "float8*",
    f8: "float8*",
    boolean: "bool",
  }),
);
const DTYPE_PREFIXES = { f: "float", fp: "float", i: "int", s: "int", u: "uint" };

const opNames = new Set(cases.map((item) => item.op.toLowerCase()));
const dtypeNames = new Set(cases.map((item) => item.dtype.toLowerCase()));
const backendNames = new Set([
  ...data.columns.map((column) => column.backend),
  ...data.absences.map(([name]) => name),
]);
const isName = (part) => part !== "" && (opNames.has(part) || dtypeNames.has(part));

/** "a/{b,c}" gives "a/b" and "a/c", as in a shell. */
function expandBraces(word) {
  let words = [word];
  for (let expanding = true; expanding;) {
    expanding = false;
    words = words.flatMap((each) => {
      const group = /\{([^{}]*)\}/.exec(each);
      if (!group) return [each];
      expanding = true;
      const [before, after] = [
        each.slice(0, group.index),
        each.slice(group.index + group[0].length),
      ];
      return group[1].split(",").map((choice) => before + choice.trim() + after);
    });
    words = words.slice(0, MOST_EXPANSIONS);
  }
  return words;
}

/** The words of a search. Spaces and commas part them, except inside braces. */
function splitWords(text) {
  const words = [""];
  let depth = 0;
  for (const letter of text) {
    depth = Math.max(depth + (letter === "{") - (letter === "}"), 0);
    if (depth === 0 && /[\s,;'"`]/.test(letter)) words.push("");
    else words[words.length - 1] += letter;
  }
  return words.filter(Boolean);
}

/** "fp16" and "i32" as the cases spell them. */
function spelledOut(part) {
  if (isName(part)) return part;
  const [, prefix, bits] = /^(fp|f|i|s|u)(8|16|32|64)$/.exec(part) ?? [];
  return DTYPE_NAMES.get(part) ?? (prefix ? DTYPE_PREFIXES[prefix] + bits : part);
}

/**
 * The pieces that an id must hold, in order: * stands for anything between them. The name of an op
 * or dtype must be a whole part of the id, so that "sqrt float16" leaves out rsqrt and bfloat16.
 */
function piecesOf(word) {
  const parts = word.split("/").map(spelledOut);
  const whole = (part) => (isName(part) || /^(float|u?int)\d+$/.test(part) ? "/" : "");
  return (whole(parts[0]) + parts.join("/") + whole(parts.at(-1))).split("*");
}

function holds(item, pieces) {
  const text = `/${item.text}/`;
  let from = 0;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return true;
}

/**
 * A search as {backends, statuses, groups}. An id must hold one pattern of each group.
 * A case has one op and one dtype, so several of either are alternatives.
 */
function parseSearch(state) {
  const search = { backends: [], statuses: [], groups: [] };
  const [ops, dtypes] = [[], []];
  for (const word of splitWords((state.get("q") ?? "").toLowerCase())) {
    const choices = expandBraces(word);
    const backends = [...backendNames].filter((name) => choices.includes(name.toLowerCase()));
    const allIn = (names) => choices.every((choice) => names.has(spelledOut(choice)));
    if (allIn(opNames)) ops.push(...choices);
    else if (allIn(dtypeNames)) dtypes.push(...choices);
    else if (backends.length) search.backends.push(...backends);
    else if (data.statuses.includes(word)) search.statuses.push(word);
    else search.groups.push(choices);
  }
  const groups = [...search.groups, ops, dtypes].filter((group) => group.length);
  return { ...search, groups: groups.map((group) => group.map(piecesOf)) };
}

const chosenBackends = (state) =>
  state.get("backend") ? [state.get("backend")] : parseSearch(state).backends;

/** An unavailable backend has its card, and takes up a column only if asked for. */
function visibleColumns(state) {
  const chosen = chosenBackends(state);
  if (chosen.length) return data.columns.filter((column) => chosen.includes(column.backend));
  const everyColumn = state.get("status") === "unavailable" || presentColumns.length === 0;
  return everyColumn ? data.columns : presentColumns;
}

/** On one platform backends are compared; across platforms, each backend with itself. */
const peerGroups = [
  ...groupBy(data.columns, (column) => column.platform && column.backend).values(),
];

function disagree(item, columns) {
  return peerGroups.some((peers) => {
    if (!peers.some((column) => columns.includes(column))) return false;
    const statuses = peers.map((column) => statusOf(column, item));
    return new Set(statuses.filter((status) => JUDGED.includes(status))).size > 1;
  });
}

/** [backend, case] for each result in these columns that a deviation excuses. */
function excusedBy(entry, columns) {
  return (entry?.uses ?? [])
    .filter(([backend]) => columns.some((column) => column.backend === backend))
    .flatMap(([backend, places]) => places.map((place) => [backend, cases[place]]));
}

/** The statuses that the filters ask for, or none if any will do. */
const chosenStatuses = (state) =>
  state.get("status") ? [state.get("status")] : parseSearch(state).statuses;

function selectedCases(state) {
  const columns = visibleColumns(state);
  const { groups } = parseSearch(state);
  const statuses = chosenStatuses(state);
  const [family, dtype, key] = ["family", "dtype", "deviation"].map((name) => state.get(name));
  const excused =
    key && new Set(excusedBy(deviationsByKey.get(key), columns).map(([, item]) => item));
  const anywhere = (item, wanted) => columns.some((each) => wanted.includes(statusOf(each, item)));
  const [onlyNew, onlyDisagreeing] = [state.has("new"), state.has("disagree")];
  return cases.filter(
    (item) =>
      (!family || item.family === family) &&
      (!dtype || item.dtype === dtype) &&
      (!excused || excused.has(item)) &&
      groups.every((group) => group.some((pieces) => holds(item, pieces))) &&
      (statuses.length === 0 || anywhere(item, statuses)) &&
      (!onlyNew || anywhere(item, FAILURES)) &&
      (!onlyDisagreeing || disagree(item, columns)),
  );
}
