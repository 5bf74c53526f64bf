// Which cases and backends the filters and the search box select.

const MOST_BRACES = 8; // pairs in one word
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
// What a result can be: a status, or the kind of fault that a deviation excuses, such as "crash".
const resultWords = new Set([...data.allStatuses, ...data.statuses, ...data.checks.filter(Boolean)]);
const isName = (part) => part !== "" && (opNames.has(part) || dtypeNames.has(part));

/** "a/{b,c}" gives "a/b" and "a/c", as in a shell. */
function expandBraces(word) {
  let words = [word];
  for (let round = 0; round < MOST_BRACES; round++) {
    words = words.slice(0, MOST_EXPANSIONS).flatMap((each) => {
      const [group, choices] = /\{([^{}]*)\}/.exec(each) ?? [];
      if (!group) return [each];
      return choices.split(",").map((choice) => each.replace(group, () => choice.trim()));
    });
  }
  return words.slice(0, MOST_EXPANSIONS);
}

/** The words of a search. Spaces and commas separate them, except inside braces. */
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

function holds(text, pieces) {
  let from = 0;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return true;
}

/** Whether the id, or the name or ONNX op of a node that the case runs, has one of the words. */
function matcher(words) {
  const patterns = words.map(piecesOf);
  const names = (node, word) => {
    if (node.op.toLowerCase() === word) return true;
    return !isName(word) && holds(node.name.toLowerCase(), word.split("*"));
  };
  return (item) =>
    patterns.some((pieces) => holds(`/${item.text}/`, pieces)) ||
    item.nodes.some((node) => words.some((word) => names(node, word)));
}

/**
 * A search as {backends, results, matchers}. A case must satisfy every matcher. It has one op and one
 * dtype, so several of either are alternatives. A backend or status comes before an op of the same
 * name, which "/known/" still finds.
 */
function parseSearch(state) {
  const [backends, results, ops, dtypes, others] = [[], [], [], [], []];
  for (const word of splitWords((state.get("q") ?? "").toLowerCase())) {
    const choices = expandBraces(word);
    const named = [...backendNames].filter((name) => choices.includes(name.toLowerCase()));
    const allIn = (names) => choices.every((choice) => names.has(spelledOut(choice)));
    if (named.length) backends.push(...named);
    else if (allIn(resultWords)) results.push(...choices);
    else if (allIn(opNames)) ops.push(...choices);
    else if (allIn(dtypeNames)) dtypes.push(...choices);
    else others.push(choices);
  }
  const groups = [...others, ops, dtypes].filter((group) => group.length);
  return { backends, results, matchers: groups.map(matcher) };
}

/** Causes are numbered from 1, in the order of the page. */
const chosenCause = (state) => causes[Number(state.get("cause")) - 1];

function chosenBackends(state) {
  const backend = chosenCause(state)?.backend ?? state.get("backend");
  return backend ? [backend] : parseSearch(state).backends;
}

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

/**
 * Whether a case's result in a column is one that the filters ask for. In a search, "crash" finds new
 * and known crashes, "fail crash" either status, and "known crash" only the known crashes.
 */
function resultFilter(state) {
  const words = parseSearch(state).results;
  const excused = words.filter((word) => ["known", "unchecked"].includes(word));
  const needsBoth = excused.length > 0 && words.some((word) => data.checks.includes(word));
  const [chosen, onlyNew] = [state.get("status"), state.has("new")];
  return (column, item) => {
    const status = statusOf(column, item);
    if ((chosen && status !== chosen) || (onlyNew && !FAILURES.includes(status))) return false;
    const hasCheck = words.includes(excusedCheck(column, item));
    if (needsBoth) return excused.includes(status) && hasCheck;
    return words.length === 0 || words.includes(status) || hasCheck;
  };
}

function selectedCases(state) {
  const columns = visibleColumns(state);
  const { matchers } = parseSearch(state);
  const isWanted = resultFilter(state);
  const [family, dtype, key] = ["family", "dtype", "deviation"].map((name) => state.get(name));
  const excused =
    key && new Set(excusedBy(deviationsByKey.get(key), columns).map(([, item]) => item));
  const caused = state.has("cause") && new Set(chosenCause(state)?.cases);
  const onlyDisagreeing = state.has("disagree");
  return cases.filter(
    (item) =>
      (!family || item.family === family) &&
      (!dtype || item.dtype === dtype) &&
      (!excused || excused.has(item)) &&
      (!caused || caused.has(item.index)) &&
      matchers.every((matches) => matches(item)) &&
      (columns.length === 0 || columns.some((column) => isWanted(column, item))) &&
      (!onlyDisagreeing || disagree(item, columns)),
  );
}
