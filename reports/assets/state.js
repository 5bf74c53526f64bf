// The whole view lives after the # of the URL, so that any view can be linked.

const currentState = () => new URLSearchParams(location.hash.slice(1));

/** A link to the current view with some changes. An empty value removes its key. */
function linkTo(changes, from = currentState()) {
  const state = new URLSearchParams(from);
  for (const [key, value] of Object.entries(changes)) {
    state.delete(key);
    for (const each of [value].flat()) if (each) state.append(key, each);
  }
  if (state.toString() === "") state.set("view", "matrix"); // a bare # would scroll to the top
  return `#${state.toString().replaceAll("%2F", "/")}`;
}

/** Change the view without adding to the browser's history. */
function update(changes) {
  history.replaceState(null, "", linkTo(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

const searchWords = (state) => (state.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);

const names = new Set(cases.flatMap((item) => [item.op, item.dtype]));

/**
 * Whether the case's id holds the word, in which * stands for anything. The name of an op or dtype
 * must be a whole part of the id, so that "sqrt float16" leaves out rsqrt and bfloat16.
 */
function holds(item, word) {
  if (names.has(word)) return `/${item.text}/`.includes(`/${word}/`);
  let from = 0;
  for (const piece of word.split("*")) {
    const at = item.text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return true;
}

/** An unavailable backend has its card, and takes up a column only if asked for. */
function visibleColumns(state) {
  const backend = state.get("backend");
  if (backend) return data.columns.filter((column) => column.backend === backend);
  const everyColumn = state.get("status") === "unavailable" || presentColumns.length === 0;
  return everyColumn ? data.columns : presentColumns;
}

/** On one platform backends are compared; across platforms, each backend with itself. */
const peerGroups = [...groupBy(data.columns, (column) => column.platform && column.backend).values()];

function disagree(item, columns) {
  return peerGroups.some((peers) => {
    if (!peers.some((column) => columns.includes(column))) return false;
    const statuses = peers.map((column) => statusOf(column, item));
    return new Set(statuses.filter((status) => JUDGED.includes(status))).size > 1;
  });
}

function selectedCases(state) {
  const columns = visibleColumns(state);
  const words = searchWords(state);
  const [family, dtype, status] = ["family", "dtype", "status"].map((key) => state.get(key));
  const anywhere = (item, wanted) => columns.some((each) => wanted.includes(statusOf(each, item)));
  const [onlyNew, onlyDisagreeing] = [state.has("new"), state.has("disagree")];
  return cases.filter(
    (item) =>
      (!family || item.family === family) &&
      (!dtype || item.dtype === dtype) &&
      words.every((word) => holds(item, word)) &&
      (!status || anywhere(item, [status])) &&
      (!onlyNew || anywhere(item, FAILURES)) &&
      (!onlyDisagreeing || disagree(item, columns)),
  );
}
