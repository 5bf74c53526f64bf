// A map of where a matrix is wrong.

function errorMap({ shape, rows }) {
  const width = Math.max(range(rows.map((row) => row.length))[1], 1);
  const blocks = new Map(); // a digit -> the path of the blocks that have it
  rows.forEach((row, y) => {
    [...row].forEach((digit, x) => {
      if (/[1-9]/.test(digit)) blocks.set(digit, `${blocks.get(digit) ?? ""}M${x},${y}h1v1h-1z`);
    });
  });
  const label = `Where the ${shape.map(count).join(" × ")} output is wrong`;
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${rows.length}`,
      preserveAspectRatio: "none",
      style: `aspect-ratio:${Math.min(Math.max(width / rows.length, 0.5), 10)}`,
      role: "img",
      "aria-label": label,
    },
    [...blocks].map(([digit, d]) => svg("path", { d, "fill-opacity": 0.3 + (0.7 * digit) / 9 })),
  );
  const key = "Row 0 is at the top. The stronger a block's colour, the more of it is wrong.";
  return el("figure", { class: "error-map" }, picture, el("figcaption", {}, `${label}. ${key}`));
}
