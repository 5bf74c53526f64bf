// Keeps the page in step with its URL.

const filters = byId("filters");
const views = [...document.querySelectorAll("[data-view]")];
const tabs = [...document.querySelectorAll("[data-tab]")];
const controls = [...filters.elements].filter((control) => control.name);
const drawers = { matrix: showMatrix, accuracy: showAccuracy, sweeps: showSweeps };
let drawn = null;

function offer(name, values) {
  const options = [...new Set(values)].filter(Boolean).map((value) => el("option", { value }, value));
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
  byId("clear").hidden = !controls.some((control) => state.has(control.name));
}

async function show() {
  const state = currentState();
  const view = views.find((each) => each.dataset.view === state.get("view")) ?? views[0];
  const name = view.dataset.view;
  for (const each of views) each.hidden = each !== view;
  for (const tab of tabs) {
    tab.href = linkTo({ view: tab.dataset.tab, case: "", on: "" });
    tab.ariaCurrent = tab.dataset.tab === name ? "page" : null;
  }
  filters.hidden = !["matrix", "accuracy"].includes(name);
  showFilters(state);
  // Opening a case leaves the view behind it alone, so that focus can return to where it was.
  const behind = linkTo({ view: name, case: "", on: "" });
  const drawing = behind !== drawn && drawers[name]?.(state);
  drawn = behind;
  await Promise.all([drawing, byId("case") && showCase(state)]);
  document.body.dataset.ready = "";
}

function readFilters() {
  const valueOf = (control) => (control.type === "checkbox" ? control.checked && "1" : control.value);
  const values = controls.map((control) => [control.name, valueOf(control)]);
  update({ ...Object.fromEntries(values), toggle: "" });
}

// A site's front page has no script, so its search box arrives as ?q=...
const asked = new URLSearchParams(location.search).get("q");
if (asked !== null) history.replaceState(null, "", location.pathname + linkTo({ q: asked }));

const naturally = new Intl.Collator("en", { numeric: true }).compare;
offer("family", cases.map((item) => item.family));
offer("dtype", [...new Set(cases.map((item) => item.dtype))].sort(naturally));
offer("backend", data.columns.map((column) => column.backend));
offer("status", data.statuses);

filters.addEventListener("input", readFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  filters.reset();
  readFilters();
  filters.elements.q.focus();
});
byId("matrix-table")?.addEventListener("keydown", moveInMatrix);
byId("case")?.addEventListener("close", (event) => {
  if (!event.target.open && currentState().has("case")) update({ case: "", on: "" });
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
  if (event.target.closest("a")) document.querySelector(".tabs").scrollIntoView();
});
addEventListener("hashchange", show);
await show();
