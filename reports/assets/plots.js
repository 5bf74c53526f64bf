// Plots of error against input.

const PLOT = { width: 460, height: 230, left: 46, right: 12, top: 12, bottom: 26 };
const INFINITE_BAND = 18; // the height kept above the axis for errors that are not finite
const SLOT = 3; // pixels for each backend's mark in a bin, so that equal errors do not hide each other
const MOST_SLOTS = 5;
const WIDEST_JOIN = 40; // marks further apart have no line between them: nothing was measured there
const SMALLEST_ERROR = 0.1; // the foot of the logarithmic axis, which stands for all below it
const MARKERS = [
  "m-2.2,0a2.2,2.2 0 1,0 4.4,0a2.2,2.2 0 1,0 -4.4,0",
  "m-2,-2h4v4h-4z",
  "m0,-2.8l2.6,4.6h-5.2z",
  "m0,-2.8l2.8,2.8l-2.8,2.8l-2.8,-2.8z",
  "m0,2.8l2.6,-4.6h-5.2z",
];
const COLOURS = 7;

const range = (numbers) =>
  numbers.reduce(([low, high], n) => [Math.min(low, n), Math.max(high, n)], [Infinity, -Infinity]);
const powerOfTen = (power) => (power >= -1 && power < 4 ? figure(10 ** power) : `1e${power}`);

/** Gives inputs near 1, where most errors are, more of the axis than tiny or huge ones. */
const stretched = (power) => Math.asinh(power / 2);

/** Linear if the inputs are of one size, and otherwise by their power of ten on each side of zero. */
function inputAxis(inputs) {
  const sizes = inputs.filter((x) => x !== 0).map((x) => Math.log10(Math.abs(x)));
  const [smallest, largest] = sizes.length ? range(sizes) : [0, 0];
  const logarithmic = largest - smallest > 4 || Math.abs(largest) > 30;
  const gap = Math.max(stretched(largest) - stretched(smallest), 1e-3) / 12;
  const distance = (x) => stretched(Math.log10(Math.abs(x))) - stretched(smallest) + gap;
  const place = (x) => (logarithmic && x !== 0 ? Math.sign(x) * distance(x) : x);
  let [low, high] = range(inputs.map(place));
  if (low === high) [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const span = PLOT.width - PLOT.left - PLOT.right - 24;
  const at = (x) => PLOT.left + 12 + ((place(x) - low) / (high - low)) * span;
  const candidates = [[0, "0"]];
  if (logarithmic) {
    const powers = [0, 5, -5, 30, -30, 300, Math.floor(largest), Math.ceil(smallest)];
    for (const p of powers.filter((each) => each >= smallest && each <= largest)) {
      candidates.push([10 ** p, powerOfTen(p)], [-(10 ** p), `-${powerOfTen(p)}`]);
    }
  } else {
    const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
    const step = unit * [1, 2, 5, 10].find((each) => (high - low) / (each * unit) <= 8);
    for (let i = 0; i <= 8; i++) {
      const x = (Math.ceil(low / step) + i) * step;
      candidates.push([x, figure(x)]);
    }
  }
  const ticks = [];
  for (const [x, label] of candidates) {
    const inside = place(x) >= low && place(x) <= high;
    if (inside && ticks.every(([other]) => Math.abs(other - at(x)) > 36))
      ticks.push([at(x), label]);
  }
  return { at, ticks };
}

function errorAxis(errors, hasInfinite) {
  const lowest = Math.log10(SMALLEST_ERROR);
  const highest = Math.ceil(Math.log10(Math.max(range(errors)[1], 2)));
  const [foot, head] = [PLOT.height - PLOT.bottom, PLOT.top + (hasInfinite ? INFINITE_BAND : 0)];
  const atPower = (power) => foot - ((power - lowest) / (highest - lowest)) * (foot - head);
  const at = (error) =>
    error === Infinity ? PLOT.top : atPower(Math.log10(Math.max(error, SMALLEST_ERROR)));
  const step = Math.ceil(highest / 5);
  const ticks = step < 3 && highest < 9 ? [[foot, `≤${SMALLEST_ERROR}`]] : [];
  for (let p = 0; p <= highest; p += step) ticks.push([atPower(p), powerOfTen(p)]);
  if (hasInfinite) ticks.push([PLOT.top, "∞"]);
  return { at, ticks };
}

/** [pixel, the largest value there], from left to right. */
function binned(pairs, axis, width) {
  const bins = new Map();
  for (const [x, value] of pairs) {
    const pixel = Math.round(axis.at(x) / width) * width;
    bins.set(pixel, Math.max(bins.get(pixel) ?? 0, value));
  }
  return [...bins].sort((a, b) => a[0] - b[0]);
}

/**
 * Shows the values at the place pointed to. Each stop is [its x in the picture, a function that
 * gives its lines of text].
 */
function withReadout(picture, stops) {
  const guide = svg("path", { class: "guide" });
  const readout = el("div", { class: "readout", hidden: "" });
  const show = (event) => {
    const box = picture.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * PLOT.width;
    const [at, lines] = stops.reduce((a, b) => (Math.abs(b[0] - x) < Math.abs(a[0] - x) ? b : a));
    guide.setAttribute("d", `M${at},${PLOT.top}V${PLOT.height - PLOT.bottom}`);
    replaceContent(
      readout,
      lines().map((line) => el("div", {}, line)),
    ).hidden = false;
    readout.classList.toggle("left", at > PLOT.width / 2);
  };
  const hide = (event) => {
    if (event.pointerType === "touch") return; // a finger leaves as soon as it has pointed
    guide.removeAttribute("d");
    readout.hidden = true;
  };
  if (stops.length)
    fill(picture, { onpointermove: show, onpointerdown: show, onpointerleave: hide }, [guide]);
  return el("div", { class: "picture" }, picture, readout);
}

/** A frame with its grid. Ticks are [pixel, label]. */
function plotPicture(label, xTicks, yTicks, ...marks) {
  const [right, foot] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  return svg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label },
    yTicks.map(([y, text]) => [
      svg("path", { class: "grid", d: `M${PLOT.left},${y}H${right}` }),
      svg("text", { x: PLOT.left - 6, y: y + 3.5, "text-anchor": "end" }, text),
    ]),
    xTicks.map(([x, text]) => [
      svg("path", { class: "grid", d: `M${x},${PLOT.top}V${foot + 4}` }),
      svg("text", { x, y: foot + 17, "text-anchor": "middle" }, text),
    ]),
    marks,
  );
}

/** A backend has one colour and shape in all the plots of a page. */
const seriesOrder = [
  ...new Set([...presentColumns, ...(data.sweeps ?? [])].map((each) => each.backend)),
];

const seriesNumber = (line) => Math.max(seriesOrder.indexOf(line.column.backend), 0);
const seriesColour = (line) => `color:var(--series-${(seriesNumber(line) % COLOURS) + 1})`;

function seriesMarks(line, pixels) {
  const marker = MARKERS[seriesNumber(line) % MARKERS.length];
  const places = pixels.map(([x, y]) => `${x},${y.toFixed(1)}`);
  const joined = (i) => i > 0 && pixels[i][0] - pixels[i - 1][0] <= WIDEST_JOIN;
  return svg(
    "g",
    { style: seriesColour(line) },
    svg("path", {
      class: "trace",
      d: places.map((at, i) => (joined(i) ? "L" : "M") + at).join(""),
    }),
    svg("path", {
      class: line.modelled ? "marks hollow" : "marks",
      d: places.map((at) => `M${at}${marker}`).join(""),
    }),
  );
}

/** The loosest bound in each bin, so that no passing mark is above it. It breaks where there is none. */
function boundLine(points, xAxis, yAxis, width, number) {
  const bounds = binned(
    points.map(([x, , bound]) => [x, bound ?? 0]),
    xAxis,
    width,
  );
  let path = "";
  let drawing = false;
  for (const [x, bound] of bounds) {
    const y = yAxis.at(bound).toFixed(1);
    const visible = bound > 0 && y >= PLOT.top;
    if (visible) path += `${drawing ? "L" : "M"}${x - width / 2},${y}h${width}`;
    drawing = visible;
  }
  return svg("path", { class: `bound bound-${number % 2}`, d: path });
}

const legendKey = (mark) => svg("svg", { viewBox: "-7 -4 14 8", "aria-hidden": true }, mark);

/** The largest error among a line's own points. */
function plottedError({ points, modelled }) {
  const finite = points.map(([, error]) => error).filter((error) => error !== null);
  return {
    finite: finite.length ? range(finite)[1] : null,
    infinite: finite.length < points.length,
    modelled,
  };
}

function legend(lines, profiles, notes) {
  const entries = lines.map((line) => {
    const { backend, kind, profile } = line.column;
    const about = [kind !== "hardware" && kind, profile !== "strict" && profile].filter(Boolean);
    const label = el("span", {}, backend, el("small", {}, ` ${about.join(", ")}`));
    const key = legendKey(seriesMarks(line, [[0, 0]]));
    return el("li", {}, key, label, errorLabel(line.largest ?? plottedError(line)));
  });
  const bounds = profiles.map((profile, number) => {
    const key = svg("path", { class: `bound bound-${number % 2}`, d: "M-7,0h14" });
    return el("li", {}, legendKey(key), `${profile} bound`.trim());
  });
  return el(
    "ul",
    { class: "legend" },
    entries,
    bounds,
    notes.map((note) => el("li", { class: "note" }, note)),
  );
}

/** The errors of a line that the matrix has and its points lack, as at NaN or in a second call. */
function unplottedErrors(line) {
  const [plotted, largest] = [plottedError(line), line.largest];
  if (!largest) return [];
  return [
    largest.finite > 1.01 * (plotted.finite ?? 0) && largest.finite, // points have only three digits
    largest.infinite && !plotted.infinite && Infinity,
  ].filter(Boolean);
}

/** For each bin, the worst point of each line in it. */
function readoutStops(lines, xAxis, width) {
  const size = ([, error]) => error ?? Infinity;
  const all = lines.flatMap((line) => line.points.map((point) => ({ line, point })));
  const bins = groupBy(all, ({ point }) => Math.round(xAxis.at(point[0]) / width) * width);
  const describe = (members) =>
    [...groupBy(members, ({ line }) => line)].map(([line, own]) => {
      const worst = own.map(({ point }) => point).reduce((a, b) => (size(b) > size(a) ? b : a));
      const bound = worst[2] === null ? "" : `, bound ${figure(worst[2])}`;
      const name = el("b", { style: seriesColour(line) }, line.column.backend);
      return [name, ` ${figure(size(worst))} ULP at ${figure(worst[0])}${bound}`];
    });
  return [...bins].map(([x, members]) => [x, () => describe(members)]);
}

/**
 * Each line is {column, modelled, points, largest}, and each point [input, error, bound].
 * `largest`, if given, is the matrix's error for the same cases. `notes` go under the legend.
 */
function errorPlot(title, lines, notes = []) {
  const points = lines.flatMap((line) => line.points);
  if (!points.length) return null;
  const every = [
    ...points.map(([, error]) => error ?? Infinity),
    ...lines.flatMap(unplottedErrors),
  ];
  const errors = every.filter(Number.isFinite);
  // Near a zero, an absolute bound is vast in ULP. The axis ignores it, or the plot would be flat.
  const ceiling = 100 * Math.max(range(errors)[1], 1);
  const bounds = points.map(([, , bound]) => bound).filter((bound) => bound && bound <= ceiling);
  const xAxis = inputAxis(points.map(([x]) => x));
  const yAxis = errorAxis([...errors, ...bounds], errors.length < every.length);
  const byProfile = groupBy(lines, (line) => line.column.profile);
  const slots = [...new Set(lines.map((line) => line.column))].slice(0, MOST_SLOTS);
  const binWidth = slots.length * SLOT + 1;
  const picture = plotPicture(
    "Error in ULP against input",
    xAxis.ticks,
    yAxis.ticks,
    lines.map((line) => {
      const pairs = line.points.map(([x, error]) => [x, error ?? Infinity]);
      const shift = (Math.max(slots.indexOf(line.column), 0) - (slots.length - 1) / 2) * SLOT;
      const worst = binned(pairs, xAxis, binWidth);
      const arrowheads = unplottedErrors(line).map((error) => {
        const d = `M${PLOT.width - PLOT.right + shift / 2},${yAxis.at(error)}l7,-3.5v7z`;
        return svg("path", { class: "beyond", style: seriesColour(line), d });
      });
      return [
        seriesMarks(
          line,
          worst.map(([x, error]) => [x + shift, yAxis.at(error)]),
        ),
        arrowheads,
      ];
    }),
    [...byProfile.values()].map((group, number) =>
      boundLine(
        group.flatMap((line) => line.points),
        xAxis,
        yAxis,
        binWidth,
        number,
      ),
    ),
  );
  return el(
    "figure",
    { class: "plot" },
    el("figcaption", {}, title, el("small", {}, "error in ULP against input")),
    withReadout(picture, readoutStops(lines, xAxis, binWidth)),
    legend(lines, [...byProfile.keys()], notes),
  );
}
