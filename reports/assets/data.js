// Unpacking what packing.py has put in the page.

const FAILURES = ["fail", "crash", "timeout", "error"];
const JUDGED = ["pass", "known", ...FAILURES];

async function unpack(block) {
  const binary = atob(block);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await unpack(byId("packed-matrix").textContent);

const cases = data.cases.map((id, index) => {
  const [family, op = "", dtype = "", ...variant] = id.split("/");
  const text = id.toLowerCase();
  return { id, index, family, op, dtype, variant: variant.join("/"), text, nodes: [] };
});
const casesById = new Map(cases.map((item) => [item.id, item]));

// A case of a model knows the nodes that it runs. They are numbered from 0, as in the ids.
const modelNodes = (data.model?.nodes ?? []).map((node, number) => ({ ...node, number }));
const nodeLabel = (node) => `${node.number}. ${node.name || node.op}`;
for (const node of modelNodes) {
  for (const id of node.cases ?? []) casesById.get(id)?.nodes.push(node);
}
for (const { case: id, nodes } of data.model?.windows ?? []) {
  casesById.get(id)?.nodes.push(...nodes.map((number) => modelNodes[number]).filter(Boolean));
}

const opOf = (item) => item.id.split("/").slice(0, 2).join("/");

/** Null where the column has no result for the case. */
const statusOf = (column, item) => data.statuses[column.outcomes[item.index]] ?? null;
/** For an excused result, the gravest check that it failed. Otherwise "". */
const excusedCheck = (column, item) => data.checks[column.checks[item.index]];

function flagReader(name) {
  const bit = 1 << data.flags.indexOf(name);
  return (column, item) => (column.flags[item.index] & bit) !== 0;
}
const [hasInfiniteError, isModelled, isStatistical, meetsStrict] = [
  "infinite_error",
  "modelled",
  "statistical",
  "meets_strict",
].map(flagReader);

/** Whether a pass is one only because the backend's profile is looser than strict. */
const passesLoosely = (column, item) =>
  !["", "strict"].includes(column.profile) &&
  statusOf(column, item) === "pass" &&
  !meetsStrict(column, item);

/** The largest error over some cases, as `errorLabel` takes it. */
function largestError(column, items) {
  const error = { finite: null, infinite: false, modelled: false };
  for (const item of items) {
    const finite = column.errors[item.index];
    if (finite !== null) error.finite = Math.max(error.finite ?? 0, finite);
    error.infinite ||= hasInfiniteError(column, item);
    error.modelled ||= isModelled(column, item);
  }
  return error;
}

const meanings = new Map(Object.entries(data.meanings));
const causes = data.causes ?? [];
const deviationsByKey = new Map((data.deviations ?? []).map((entry) => [entry.key, entry]));

const presentColumns = data.columns.filter((column) =>
  cases.some((item) => ![null, "unavailable"].includes(statusOf(column, item))),
);

let blocksByOp = null;

function blocksOf(op) {
  blocksByOp ??= new Map(Object.entries(JSON.parse(byId("packed-details")?.textContent ?? "{}")));
  return blocksByOp.get(op) ?? {};
}

async function layer(op, name) {
  const block = blocksOf(op)[name];
  return block ? unpack(block) : null;
}

/** All that the page holds about one case. Maps are by backend. */
async function detailsOf(item) {
  const op = opOf(item);
  const ofCase = (entries) =>
    (entries ?? []).filter(([id]) => id === item.id).map(([, backend, value]) => [backend, value]);
  const graphs = new Map(Object.entries((await layer(op, "graphs")) ?? {}));
  const details = {
    record: graphs.get(item.id) ?? {},
    rows: new Map(),
    listings: new Map(),
    curves: new Map(ofCase(await layer(op, "curves"))),
    leftOut: (name) => blocksOf(op)[name] === null,
  };
  for (const name of ["failures", "others", "passes"]) {
    for (const [backend, row] of ofCase(await layer(op, name))) details.rows.set(backend, row);
  }
  for (const name of ["failureListings", "otherListings"]) {
    const block = await layer(op, name);
    for (const [backend, keys] of ofCase(block?.titles)) {
      const held = Object.entries(keys).filter(([, key]) => Object.hasOwn(block.texts, key));
      details.listings.set(
        backend,
        held.map(([title, key]) => [title, block.texts[key]]),
      );
    }
  }
  return details;
}
