// A model's error along its depth.

/** Logarithmic. Exact nodes are at the bottom, and errors that are not finite at the top. */
function relativeErrorAxis(errors) {
  const [least, greatest] = errors.length ? range(errors) : [1e-7, 1e-6];
  const [low, high] = [Math.floor(Math.log10(least)), Math.floor(Math.log10(greatest)) + 1];
  const [foot, head] = [PLOT.height - PLOT.bottom, PLOT.top];
  const atPower = (power) =>
    foot - INFINITE_BAND - ((power - low) / (high - low)) * (foot - head - 2 * INFINITE_BAND);
  const at = (error) => (error === null ? head : error === 0 ? foot : atPower(Math.log10(error)));
  const ticks = [
    [foot, "exact"],
    [head, "∞"],
  ];
  for (let p = low; p <= high; p += Math.ceil((high - low) / 6))
    ticks.push([atPower(p), powerOfTen(p)]);
  return { at, ticks };
}

function showModel() {
  const [nodes, { backends }] = [modelNodes, data.model];
  const lines = Object.entries(backends).map(([backend, { errors, wrong }]) => {
    const column = columnsByBackend.get(backend) ?? { backend };
    const isWrong = new Set(wrong);
    const shown = (place) => (errors[place] ?? null) !== null || isWrong.has(place);
    return {
      column,
      isWrong,
      error: (place) => errors[place] ?? null,
      places: [...nodes.keys()].filter(shown),
      missing: nodes.filter((node) => node.state !== "folded" && !shown(node.number)),
    };
  });
  if (!lines.some((line) => line.places.length)) return;
  const places = nodes.filter((node) => node.state !== "folded").map((node) => node.number);
  const yAxis = relativeErrorAxis(
    lines.flatMap((line) => line.places.map(line.error)).filter(Boolean),
  );
  const span = PLOT.width - PLOT.left - PLOT.right - 16;
  const xOf = (place) => PLOT.left + 8 + (place / Math.max(nodes.length - 1, 1)) * span;
  const unit = 10 ** Math.floor(Math.log10(Math.max(nodes.length / 6, 1)));
  const step = unit * [1, 2, 5, 10].find((each) => nodes.length / (each * unit) <= 8);
  const numbers = [...nodes.keys()].filter((number) => number % step === 0);
  const missing = new Set(lines.flatMap((line) => line.missing));
  const width = Math.min(Math.max(span / nodes.length, 1), 12);
  const height = PLOT.height - PLOT.bottom - PLOT.top;
  const bands = [...missing].map(({ number }) => `M${xOf(number) - width / 2},${PLOT.top}`);
  const band = (d) => svg("path", { class: "no-values", d });
  const ring = (x, y) => svg("circle", { class: "wrong-node", cx: x, cy: y, r: 4.5 });
  const picture = plotPicture(
    "Relative error of each node, from the first to the last",
    numbers.map((number) => [xOf(number), count(number)]),
    yAxis.ticks,
    band(bands.map((start) => `${start}h${width}v${height}h${-width}z`).join("")),
    lines.map((line) => {
      const pixelOf = (place) => [xOf(place), yAxis.at(line.error(place))];
      const wrong = line.places.filter((place) => line.isWrong.has(place));
      return [
        seriesMarks(line, line.places.map(pixelOf)),
        wrong.map((place) => ring(...pixelOf(place))),
      ];
    }),
  );
  const outcome = (line, place) => {
    if (!line.places.includes(place)) return "gave no values";
    return figure(line.error(place) ?? Infinity) + (line.isWrong.has(place) ? ", wrong" : "");
  };
  const describe = (place) => [
    [el("b", {}, `Node ${count(place)}, ${nodes[place].op}`), ` ${nodes[place].name}`],
    ...lines.map((line) => `${line.column.backend} ${outcome(line, place)}`),
  ];
  const keys = lines.map((line) =>
    el("li", {}, legendKey(seriesMarks(line, [[0, 0]])), line.column.backend),
  );
  const wrongKey = svg("circle", { class: "wrong-node", r: 3 });
  const plot = el(
    "figure",
    { class: "plot" },
    el(
      "figcaption",
      {},
      el("b", {}, "Error of each node"),
      el("small", {}, "run alone, over its largest right value"),
    ),
    withReadout(
      picture,
      places.map((place) => [xOf(place), () => describe(place)]),
    ),
    el(
      "ul",
      { class: "legend" },
      keys,
      el("li", {}, legendKey(wrongKey), "wrong"),
      missing.size > 0 && el("li", {}, legendKey(band("M-3,-4h6v8h-6z")), "no values"),
    ),
  );
  replaceContent(byId("model-plot"), plot);
}
