// Keeps the page in step with its URL.

const filters = byId("filters");
const views = [...document.querySelectorAll("[data-view]")];
const tabs = [...document.querySelectorAll("[data-tab]")];
const controls = [...filters.elements].filter((control) => control.name);
const renderers = {
  matrix: showMatrix,
  failures: showFailures,
  accuracy: showAccuracy,
  deviations: showDeviations,
  sweeps: showSweeps,
};
let [drawnView, shownTarget] = [null, null];

const scrollToViews = () => document.querySelector(".tabs")?.scrollIntoView();

function addOptions(name, values) {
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
    // A value that this run lacks still filters, so the control must show it.
    if (control.selectedIndex === -1) {
      addOptions(control.name, [value]);
      control.value = value;
    }
    control.classList.toggle("set", state.has(control.name));
  }
  const keys = [...controls.map((control) => control.name), "deviation", "cause"];
  byId("clear").hidden = !keys.some((key) => state.has(key));
}

/** Sentences about what the address names and this run lacks, as a link from another run may. */
function linkProblems(state) {
  const absences = groupBy(data.absences, ([backend]) => backend);
  const offered = {
    backend: backendNames,
    family: new Set(cases.map((item) => item.family)),
    dtype: new Set(cases.map((item) => item.dtype)),
    view: new Set(views.map((view) => view.dataset.view)),
    deviation: deviationsByKey,
    cause: new Set(causes.map((_, index) => String(index + 1))),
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
  const cause = chosenCause(state);
  const href = entry && linkTo({ view: "deviations", deviation: entry.key }, "");
  replaceContent(
    byId("notices"),
    linkProblems(state).map((text) => el("p", { class: "notice" }, text)),
    cause &&
      el(
        "p",
        { class: "notice" },
        `Only the ${counted(cause.cases.length, "case")} of one cause on ${cause.backend}: `,
        el("b", {}, cause.headline),
      ),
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
  const flat = name === "failures" && listsEachFailure(state);
  filters.hidden = !flat && !["matrix", "accuracy", "deviations"].includes(name);
  showFilters(state);
  showNotices(state, name);
  // Opening a case does not redraw the view behind it, so that focus can return to where it was.
  const behind = [
    name,
    ...[...state].filter(([key]) => !["view", "case", "on", "run"].includes(key)),
  ].join("&");
  const drawing = behind !== drawnView && renderers[name]?.(state);
  drawnView = behind;
  await Promise.all([drawing, byId("case") && showCase(state)]);
  // A link to one deviation or cause must not leave it below the backends' cards, off the screen.
  const target = [name, state.get("deviation"), state.get("cause")].join();
  if (target !== shownTarget && (state.has("deviation") || state.has("cause"))) scrollToViews();
  shownTarget = target;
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
addOptions(
  "family",
  cases.map((item) => item.family),
);
addOptions("dtype", [...new Set(cases.map((item) => item.dtype))].sort(naturally));
addOptions("backend", backendNames);
addOptions("status", data.statuses);

filters.addEventListener("input", () => readFilters());
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  filters.reset();
  readFilters({ deviation: "", cause: "" });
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
  const isLow = document.querySelector(".tabs").getBoundingClientRect().top > innerHeight / 2;
  if (event.target.closest("a") && isLow) scrollToViews();
});
addEventListener("hashchange", show);
if (data.model) showModel();
await show();
