/** @import { Cell, CodeCell } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Link } from "./link.js" */
/** @import { Mark, Report } from "./types" */

const SVG = "http://www.w3.org/2000/svg";
const FRESH = ["fresh", "cached"];

/**
 * Puts each node's state beside its cell, and its status line below. Neither is saved with the notebook.
 * @param {NotebookPanel} panel
 * @param {Link} link
 */
export function drawMarks(panel, link) {
  const { marks = {}, lines = {}, looks = {} } = link.shown;
  const unheard = link.unheard();
  for (const widget of panel.content.widgets) {
    if (widget.model.type !== "code") continue;
    const cell = /** @type {CodeCell} */ (widget);
    const { id } = cell.model;
    const state = link.displays.stateOf(cell.model);
    let mark = Object.hasOwn(marks, id) ? marks[id] : undefined;
    // The kernel may be busy for long, and cannot know yet.
    if (mark && FRESH.includes(mark[0])) {
      if (state === "running") mark = ["stale", "queued", "Its cell is about to run"];
      else if (state !== "given") mark = ["stale", "not shown", "Its result is not the output here"];
      else if (unheard.has(id)) mark = ["stale", "edited", "The kernel has yet to see an edit here or above"];
    }
    drawMark(cell, mark, looks);
    drawLine(cell, Object.hasOwn(lines, id) && state !== "cleared" ? lines[id] : "");
  }
}

/**
 * @param {Cell} cell
 * @param {Mark | undefined} mark
 * @param {NonNullable<Report["looks"]>} looks
 */
function drawMark(cell, mark, looks) {
  const existing = cell.node.querySelector(":scope > .nbgraph-mark");
  const label = mark?.slice(1).filter(Boolean).join("\n");
  if (existing?.ariaLabel === label) return;
  existing?.remove();
  if (!mark || !label) return;
  const [colour, icon] = looks[mark[0]];
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", icon);
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "-10 -10 20 20");
  svg.append(path);
  const badge = Object.assign(document.createElement("span"), { className: "nbgraph-mark", role: "img" });
  badge.title = badge.ariaLabel = label;
  badge.dataset.look = mark[0];
  badge.style.background = colour;
  badge.append(svg);
  cell.node.append(badge);
}

/**
 * @param {CodeCell} cell
 * @param {string} textContent
 */
function drawLine(cell, textContent) {
  const area = cell.outputArea.node;
  const existing = area.querySelector(":scope > .nbgraph-line");
  if ((existing?.textContent ?? "") === textContent) return;
  existing?.remove();
  const line = Object.assign(document.createElement("div"), { className: "nbgraph-line", textContent });
  if (textContent) area.append(line);
}
