// One cell of the matrix: the results of some cases on one backend.

// Worst first. "?" is any status that this version lacks. Unchecked ranks with known.
const SEVERITY = [
  ...FAILURES,
  ...["not-run", "?", "known", "pass", "compiled", "unjudged", "unsupported", "unavailable"],
];

function severity(status) {
  const ranked = status === "unchecked" ? "known" : status;
  return SEVERITY.indexOf(SEVERITY.includes(ranked) ? ranked : "?");
}
const severities = data.statuses.map(severity);

/** Counts by status and by excused check, and the worst case, which the cell opens. */
function summarise(column, items) {
  const cell = { statuses: new Map(), checks: new Map(), worst: null, loose: 0, statistical: false };
  const add = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
  let [worstRank, worstError] = [Infinity, -1];
  for (const item of items) {
    const status = statusOf(column, item);
    add(cell.statuses, status ?? "not in run");
    if (status === null) continue;
    add(cell.checks, excusedCheck(column, item));
    cell.loose += passesLoosely(column, item);
    cell.statistical ||= isStatistical(column, item);
    const error = hasInfiniteError(column, item) ? Infinity : (column.errors[item.index] ?? -1);
    // data.checks has the gravest first, so a known crash outranks a known wrong value.
    const rank =
      severities[column.outcomes[item.index]] * data.checks.length + column.checks[item.index];
    if (rank < worstRank || (rank === worstRank && error > worstError)) {
      [worstRank, worstError, cell.worst] = [rank, error, item];
    }
  }
  return cell;
}

/** What kind of fault an excused result is. Wrong values need no word, since their error shows. */
function faultTag(check, cases = 0) {
  if (check === "" || check === "value") return null;
  const title = `The recorded fault is found by the ${check} check`;
  return el("span", { class: "fault", title }, cases ? `${count(cases)} ${check}` : check);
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

/** Rounded down, so that 100% means all. */
function percentage(part, whole) {
  const share = Math.floor((100 * part) / whole);
  return share === 0 && part > 0 ? "<1%" : `${share}%`;
}

/**
 * The [leading, minor] words of a cell whose cases differ. It leads with its new failures, or else
 * with the share that passes. Statuses such as unsupported are named only if nothing is wrong.
 */
function mixedWords(statuses, total) {
  const best = statuses.has("compiled") && !statuses.has("pass") ? "compiled" : "pass";
  const share = `${percentage(statuses.get(best) ?? 0, total)} ${best}`;
  const others = [...data.statuses, "not in run"].filter((s) => statuses.has(s) && s !== best);
  const failures = others.filter((status) => FAILURES.includes(status));
  const problems = others.filter((s) => s !== "not in run" && severity(s) < severity("pass"));
  const counted = (status) => `${count(statuses.get(status))} ${status}`;
  const minor = (problems.length ? problems : others)
    .filter((status) => !failures.includes(status))
    .map((status) => el("small", { "data-status": status }, counted(status)));
  if (!failures.length) return [[el("b", {}, share)], minor];
  const lead = failures.map((status) => statusLabel(status, counted(status)));
  return [lead, [el("small", {}, share), ...minor]];
}

function matrixCell(column, items, level, state) {
  const { statuses, checks, worst, loose, statistical } = summarise(column, items);
  if (!worst) return el("td", { class: "none" }, "not in run");
  const status = statusOf(column, worst);
  const isMixed = statuses.size > 1;
  const [lead, minor] = isMixed ? mixedWords(statuses, items.length) : [[statusLabel(status)], []];
  // Only the gravest kind of known fault is named. The title has the others.
  const faults = data.checks.filter((check) => check !== "" && checks.has(check));
  const [gravest = ""] = faults;
  const fault = faultTag(gravest, checks.get(gravest) < items.length ? checks.get(gravest) : 0);
  // A family's ops have unrelated errors and bounds.
  const isOneOp = level !== "family";
  const tags = isOneOp ? [looseTag(column, loose), statistical && statisticalTag()] : [];
  const shares = [...data.statuses, "not in run"]
    .filter((name) => statuses.has(name))
    .map((name) => [name, statuses.get(name)]);
  const listed = (pairs) => pairs.map(([name, n]) => `${count(n)} ${name}`).join(", ");
  const title = [
    listed(shares),
    faults.length > 0 && `Known faults: ${listed(faults.map((each) => [each, checks.get(each)]))}`,
    meanings.get(status),
  ];
  const link = el(
    "a",
    { href: caseLink(column, worst, state), title: title.filter(Boolean).join("\n"), tabindex: -1 },
    spaced([...lead, ...minor, fault, ...tags]),
    isOneOp && errorLabel(largestError(column, items)),
    isMixed && statusBar(shares),
  );
  // The tint grows with the share of cases that a deviation excuses. The square root keeps 1% visible.
  const excused = (statuses.get("known") ?? 0) + (statuses.get("unchecked") ?? 0);
  const style = `--tint:${(36 * Math.sqrt(excused / items.length)).toFixed(1)}%`;
  return el("td", { "data-status": status, style }, link);
}
