// The whole view lives after the # of the URL, so that any view can be linked.

const currentState = () => new URLSearchParams(location.hash.slice(1));

/** A link to the current view with some changes. An empty value removes its key. */
function linkTo(changes, from = currentState()) {
  const state = new URLSearchParams(from);
  for (const [key, value] of Object.entries(changes)) {
    state.delete(key);
    for (const each of [value].flat()) if (each) state.append(key, each);
  }
  if (data.runId && !state.has("run")) state.set("run", data.runId);
  if (state.toString() === "") state.set("view", "matrix"); // a bare # would scroll to the top
  return `#${state.toString().replaceAll("%2F", "/")}`;
}

/** Change the view without adding to the browser's history. */
function update(changes) {
  history.replaceState(history.state, "", linkTo(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Adds a history entry, so that Back closes the case. */
function openCase(address) {
  history.pushState({ openedHere: true }, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Undoes the history entry that openCase added, so that one press of Back leaves the page. */
function closeCase() {
  if (history.state?.openedHere) history.back();
  else update({ case: "", on: "" });
}

/**
 * A run's folder in a site changes as newer runs arrive, so a link names its run.
 * Returns the page that has that run or knows where it is, unless that is this page.
 */
function pageOfRun(state) {
  const id = state.get("run");
  if (!id || !data.runId || id === data.runId) return null;
  return data.frontPage || (new Map(data.otherRuns).get(id) ?? null);
}

const namesAnotherRun = (state) =>
  Boolean(data.runId) && (state.get("run") ?? data.runId) !== data.runId;
