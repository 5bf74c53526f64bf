// Building the page. Text from a results file only ever becomes a text node or an attribute.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replaceContent(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const countFormat = new Intl.NumberFormat("en-US");
const count = (number) => countFormat.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** About three significant digits. */
function figure(number) {
  const size = Math.abs(number);
  if (size === Infinity) return "∞";
  if (size >= 1e5 || (size > 0 && size < 1e-3)) {
    return number.toExponential(1).replace(".0", "").replace("+", "");
  }
  return size >= 100 ? count(Math.round(number)) : String(Number(number.toPrecision(3)));
}

function statusLabel(status, text = status) {
  return el("span", { class: "status", "data-status": status }, text);
}

/** Each share is [status, count]. */
function statusBar(shares) {
  const parts = shares.map(([name, n]) => el("i", { "data-status": name, style: `flex-grow:${n}` }));
  return el("span", { class: "bar", "aria-hidden": true }, parts);
}

/** Spaces after the parts, so that they stay apart when copied or read aloud. */
const spaced = (parts) => parts.filter(Boolean).map((part) => [part, " "]);

/** A name for a heading, which may wrap after its punctuation and never inside a word. */
const breakable = (name) => name.split(/(?<=[:/._])/).map((part) => [part, el("wbr")]);

function kindTag(kind) {
  return kind ? el("span", { class: "kind", "data-kind": kind }, kind) : null;
}

function profileTag(profile) {
  const title = "The accuracy profile that it is held to";
  return profile ? el("span", { class: "profile", "data-profile": profile, title }, profile) : null;
}

/**
 * An error is {finite, infinite, modelled}. An infinite error does not hide the largest finite one,
 * and one that rests on a model of the hardware is never shown without saying so.
 */
function errorLabel({ finite, infinite, modelled }) {
  if (finite === null && !infinite) return null;
  const sizes = [infinite && "∞", (finite > 0 || !infinite) && figure(finite)].filter(Boolean);
  const title = [
    infinite && "Some errors are infinite, as when a NaN is lost.",
    finite !== null && `The largest finite error is ${figure(finite)} ULP.`,
    modelled && "It is from a model of instructions that the hardware only approximates.",
  ];
  return el(
    "span",
    { class: modelled ? "error modelled" : "error", title: title.filter(Boolean).join(" ") },
    `${sizes.join(", else ")} ULP`,
    modelled && [" ", el("small", {}, "modelled")],
  );
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
