/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Report } from "./types" */

const SVG = "http://www.w3.org/2000/svg";

/**
 * Puts each node's state beside its cell.
 * @param {NotebookPanel} panel
 * @param {Report} report
 */
export function drawMarks(panel, { marks = {}, looks = {} }) {
  for (const cell of panel.content.widgets) {
    const existing = cell.node.querySelector(":scope > .nbgraph-mark");
    if (!Object.hasOwn(marks, cell.model.id)) {
      existing?.remove();
      continue;
    }
    const [look, title, reason] = marks[cell.model.id];
    const label = reason ? `${title}\n${reason}` : title;
    if (existing?.ariaLabel === label) continue;
    existing?.remove();
    const [colour, icon] = looks[look];
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("d", icon);
    const svg = document.createElementNS(SVG, "svg");
    svg.setAttribute("viewBox", "-10 -10 20 20");
    svg.append(path);
    const mark = Object.assign(document.createElement("span"), { className: "nbgraph-mark", role: "img" });
    mark.title = mark.ariaLabel = label;
    mark.dataset.look = look;
    mark.style.background = colour;
    mark.append(svg);
    cell.node.append(mark);
  }
}
