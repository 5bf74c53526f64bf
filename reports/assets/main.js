// Keeps the page in step with its URL.

const filters = byId("filters");
const views = [...document.querySelectorAll("[data-view]")];
const tabs = [...document.querySelectorAll("[data-tab]")];
const controls = [...filters.elements].filter((control) => control.name);
const drawers = {
  matrix: showMatrix,
  failures: showFailures,
  accuracy: showAccuracy,
  deviations: showDeviations,
  sweeps: showSweeps,
};
let drawn = null;

function offer(name, values) {
  const options = [...new Set(values)]
    .filter(Boolean)
    .map((value) => el("option", { value }, value));
  filters.elements[name].append(...options);
}

function showFilters(state) {
  for (const control of controls) {
    const value = state.get(control.name) ?? "";
    if (control.type === "checkbox") control.checked = state.has(control.name);
    else if (control.value !== value) control.value = value;
    // A link from another run may name what this one lacks, and must not filter unseen.
    if (control.selectedIndex === -1) {
      offer(control.name, [value]);
      control.value = value;
    }
    control.classList.toggle("set", state.has(control.name));
  }
  byId("clear").hidden =
    !controls.some((control) => state.has(control.name)) && !state.has("deviation");
}

/** A link from another run may ask for what this one lacks, and must not be answered in silence. */
function linkProblems(state) {
  const absences = groupBy(data.absences, ([backend]) => backend);
  const offered = {
    backend: backendNames,
    family: new Set(cases.map((item) => item.family)),
    dtype: new Set(cases.map((item) => item.dtype)),
    view: new Set(views.map((view) => view.dataset.view)),
    deviation: deviationsByKey,
  };
  const unknown = Object.entries(offered)
    .filter(([key, values]) => state.get(key) && !values.has(state.get(key)))
    .map(([key]) => `These results have no ${key} named ${state.get(key)}.`);
  return [
    namesAnotherRun(state) &&
      "The run that this link names is no longer on the site. This is the newest run.",
    ...unknown,
    ...chosenBackends(state)
      .flatMap((name) => absences.get(name) ?? [])
      .map(([, why]) => why),
  ].filter(Boolean);
}

function showNotices(state, view) {
  const entry = view !== "deviations" && deviationsByKey.get(state.get("deviation"));
  const href = entry && linkTo({ view: "deviations", deviation: entry.key }, "");
  replaceContent(
    byId("notices"),
    linkProblems(state).map((text) => el("p", { class: "notice" }, text)),
    entry &&
      el(
        "p",
        { class: "notice" },
        "Only the cases of ",
        el("a", { href }, "one deviation"),
        `: ${entry.reason}`,
      ),
  );
}

async function show() {
  const state = currentState();
  if (pageOfRun(state)) return location.replace(pageOfRun(state) + location.hash);
  const view = views.find((each) => each.dataset.view === state.get("view")) ?? views[0];
  const name = view.dataset.view;
  for (const each of views) each.hidden = each !== view;
  for (const tab of tabs) {
    tab.href = linkTo({ view: tab.dataset.tab, case: "", on: "" });
    tab.ariaCurrent = tab.dataset.tab === name ? "page" : null;
  }
  const flat = name === "failures" && state.get("list") === "flat";
  filters.hidden = !flat && !["matrix", "accuracy", "deviations"].includes(name);
  showFilters(state);
  showNotices(state, name);
  // Opening a case leaves the view behind it alone, so that focus can return to where it was.
  const behind = [
    name,
    ...[...state].filter(([key]) => !["view", "case", "on", "run"].includes(key)),
  ].join("&");
  const drawing = behind !== drawn && drawers[name]?.(state);
  drawn = behind;
  await Promise.all([drawing, byId("case") && showCase(state)]);
  document.body.dataset.ready = "";
}

function readFilters(more = {}) {
  const valueOf = (control) =>
    control.type === "checkbox" ? control.checked && "1" : control.value;
  const values = controls.map((control) => [control.name, valueOf(control)]);
  update({ ...Object.fromEntries(values), toggle: "", ...more });
}

// The search box of a site's front page is a plain form, so its text arrives as ?q=...
const asked = new URLSearchParams(location.search).get("q");
if (asked !== null) history.replaceState(null, "", location.pathname + linkTo({ q: asked }));

const naturally = new Intl.Collator("en", { numeric: true }).compare;
offer(
  "family",
  cases.map((item) => item.family),
);
offer("dtype", [...new Set(cases.map((item) => item.dtype))].sort(naturally));
offer("backend", backendNames);
offer("status", data.statuses);

filters.addEventListener("input", () => readFilters());
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  filters.reset();
  readFilters({ deviation: "" });
  filters.elements.q.focus();
});
byId("matrix-table")?.addEventListener("keydown", moveInMatrix);
byId("case")?.addEventListener("close", (event) => {
  const state = currentState();
  if (!event.target.open && state.has("case") && !namesAnotherRun(state)) closeCase();
});
addEventListener("click", (event) => {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!new URLSearchParams(address.slice(1)).has("case")) return;
  event.preventDefault();
  openCase(linkTo({}, address.slice(1)));
});
byId("case")?.addEventListener("click", (event) => {
  if (event.target === event.currentTarget) event.target.close(); // a click on the backdrop
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || filters.hidden || event.target.closest("input, dialog")) return;
  event.preventDefault();
  filters.elements.q.focus();
});
// On a phone the cards fill the screen, and a link among them would seem to do nothing.
document.querySelector(".cards")?.addEventListener("click", (event) => {
  const tabs = document.querySelector(".tabs");
  if (event.target.closest("a") && tabs.getBoundingClientRect().top > innerHeight / 2)
    tabs.scrollIntoView();
});
addEventListener("hashchange", show);
if (data.model) showModel();
await show();
