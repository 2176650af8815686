/** @import { Card } from "./card.js" */
import { html, icon, shape } from "./dom.js";

const EDGE_KINDS = ["declared", "inferred", "after", "file"];

/**
 * A count of each state, and a key to the kinds of edge that are drawn.
 * @param {Iterable<Card>} cards
 * @param {Element} canvas
 * @param {Record<string, string>} icons
 */
export function legend(cards, canvas, icons) {
  const looks = [...cards].flatMap(({ face }) => [
    face.look,
    ...(face.folded ?? []).map(([, , { look }]) => look),
  ]);
  const counts = Object.entries(icons).flatMap(([look, path]) => {
    const count = looks.filter((other) => other === look).length;
    const label = `${count} ${look === "fresh" ? "computed" : look}`;
    const isState = look !== "file" && look !== "plain";
    return count && isState ? [html("span", { class: "chip", "data-look": look }, icon(path), label)] : [];
  });
  const keys = EDGE_KINDS.filter((kind) => canvas.querySelector(`.edge.${kind}`)).map((kind) => {
    const line = shape("svg", { class: `edge ${kind}` }, shape("path", { d: "M1 5h24" }));
    return html("span", "key", line, kind);
  });
  return [...counts, html("span", "spacer"), ...keys];
}
