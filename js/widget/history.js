/** @import { Comparison, History, PastResult } from "./types" */
import { button, html, moment, prose, shape } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN] = [250, 64, 7];
const PIN = "M-2-5h4v4l2 2h-8l2-2zM0 1v5";

/** @param {string | number} cell */
function short(cell) {
  return typeof cell === "number" && !Number.isInteger(cell) ? `${Number(cell.toPrecision(4))}` : `${cell}`;
}

/** A node's past results: a plot of one number, a list, and two of them side by side. */
export class HistoryView {
  comparison = html("div", { class: "comparison", hidden: "" });
  #node = "";
  #plotted = "";
  /** @type {number[]} */
  #chosen = [];

  /**
   * @param {(action: string, node: string, runs: number[]) => void} order
   * @param {() => void} redraw
   */
  constructor(order, redraw) {
    this.order = order;
    this.redraw = redraw;
  }

  /** @param {string} node */
  turnTo(node) {
    if (node === this.#node) return;
    [this.#node, this.#chosen, this.comparison.hidden] = [node, [], true];
  }

  /** @param {History} history */
  list(history) {
    const { labels, settings, rows } = history;
    const isNumber = (/** @type {number} */ at) => rows.some(({ cells }) => typeof cells[at] === "number");
    const varies = (/** @type {number} */ at) => new Set(rows.map(({ cells }) => cells[at])).size > 1;
    const numbers = [...labels.keys()].filter((at) => at >= settings && isNumber(at));
    const at =
      numbers.find((each) => labels[each] === this.#plotted) ?? numbers.findLast(varies) ?? numbers[0];
    const entries = rows.map((row) => this.#entry(row, history, at)).reverse();
    if (rows.length < 2) return entries;
    const plot = at === undefined ? [] : [this.#chooser(labels, numbers, at), this.#plot(rows, at)];
    return [...plot, html("div", "about", "Choose two to compare them."), html("div", "results", ...entries)];
  }

  /**
   * @param {string[]} labels
   * @param {number[]} numbers
   * @param {number} plotted
   */
  #chooser(labels, numbers, plotted) {
    const options = numbers.map((at) => new Option(labels[at], labels[at], false, at === plotted));
    const chooser = html("select", { "aria-label": "The number to plot" }, ...options);
    chooser.onchange = () => {
      this.#plotted = chooser.value;
      this.redraw();
    };
    return chooser;
  }

  /**
   * @param {PastResult[]} rows
   * @param {number} at
   */
  #plot(rows, at) {
    const known = rows.filter(({ cells }) => typeof cells[at] === "number");
    const values = known.map(({ cells }) => Number(cells[at]));
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const left = 6.5 * Math.max(short(low).length, short(high).length) + 2 * MARGIN;
    const points = known.map((row, index) => [
      left + ((WIDTH - left - MARGIN) * rows.indexOf(row)) / (rows.length - 1),
      HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * (high > low ? (values[index] - low) / (high - low) : 0.5),
    ]);
    const dots = known.map((row, index) => {
      const [[cx, cy], title] = [points[index], `Run ${row.run}: ${values[index]}`];
      const look = this.#chosen.includes(row.run) ? "chosen" : row.current ? "current" : "";
      const dot = shape("circle", { cx, cy, r: 4, class: look }, shape("title", {}, new Text(title)));
      dot.onclick = () => this.#choose(row.run);
      return dot;
    });
    const ends =
      high > low
        ? [
            [high, MARGIN],
            [low, HEIGHT - MARGIN],
          ]
        : [[low, HEIGHT / 2]];
    const scale = ends.map(([value, y]) => shape("text", { x: 0, y: y + 4 }, new Text(short(value))));
    const line = shape("polyline", { points: points.join(" ") });
    return shape("svg", { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, ...scale, line, ...dots);
  }

  /**
   * @param {PastResult} row
   * @param {History} history
   * @param {number | undefined} plotted
   */
  #entry({ run, cells, made, took, changed, gone, pinned, current }, { labels, settings }, plotted) {
    const pairs = labels.map((label, at) => (cells[at] === "" ? "" : `${label} ${short(cells[at])}`));
    const what = pairs.slice(0, settings).filter(Boolean).join(" · ") || (changed && `${changed} changed`);
    const state = gone ? `gone: ${gone}` : current ? "current" : "";
    const about = [what || moment(made), state].filter(Boolean).join(" · ");
    const figure = plotted === undefined ? took : short(cells[plotted]);
    const title = [...pairs, changed && `changed: ${changed}`, `${moment(made)}, ${took}`, state];
    const choice = html(
      "button",
      {
        class: "choice",
        title: title.filter(Boolean).join("\n"),
        "aria-pressed": `${this.#chosen.includes(run)}`,
      },
      html("span", "name", `${run}`),
      html("span", "about", about),
      html("span", "figure", figure),
    );
    choice.onclick = () => this.#choose(run);
    const pin = button(`Pin run ${run}`, () => this.order(pinned ? "unpin" : "pin", this.#node, [run]), PIN);
    pin.ariaPressed = `${pinned}`;
    return html("div", "entry result", choice, pin);
  }

  /** @param {number} run */
  #choose(run) {
    const others = this.#chosen.filter((each) => each !== run);
    this.#chosen = others.length < this.#chosen.length ? others : [...others.slice(-1), run];
    if (this.#chosen.length === 2) this.order("compare", this.#node, this.#inOrder);
    else this.comparison.hidden = true;
    this.redraw();
  }

  get #inOrder() {
    return [...this.#chosen].sort((one, other) => one - other);
  }

  /** @param {Comparison} comparison Every view of the widget hears of it. */
  compare({ node, runs, sections, shown }) {
    if (node !== this.#node || `${runs}` !== `${this.#inOrder}`) return;
    const sides = shown.map((outputs, side) => {
      const parts = outputs?.map(({ image, text }) =>
        image
          ? html("img", { src: image, alt: `A picture of run ${runs[side]}` })
          : html("div", "code", text ?? ""),
      );
      const lack = html("div", "about", outputs ? "It showed nothing." : "Its output has left the cache.");
      return html(
        "div",
        {},
        html("div", "heading", `Run ${runs[side]}`),
        ...(parts?.length ? parts : [lack]),
      );
    });
    const changes = sections.map(([title, lines]) =>
      html("section", {}, html("div", "heading", ...prose(title)), html("div", "code", lines.join("\n"))),
    );
    this.comparison.replaceChildren(html("div", "sides", ...sides), ...changes);
    this.comparison.hidden = false;
  }
}
