// A site does not know where it will be published, so a badge's Markdown gets its address here.

const inMarkdown = (path) =>
  new URL(path, location.href).href.replaceAll("(", "%28").replaceAll(")", "%29");

for (const badge of document.querySelectorAll(".badge")) {
  const { label, image, page } = badge.dataset;
  badge.querySelector("code").textContent =
    `[![${label}](${inMarkdown(image)})](${inMarkdown(page)})`;
}
