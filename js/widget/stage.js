/** @import { Faces, Scene } from "./types" */
import { Card } from "./card.js";
import { button, html, shape } from "./dom.js";
import { READABLE_ZOOM, Viewport } from "./viewport.js";

/** @type {Record<string, [number, number]>} */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** A larger graph opens as an overview. */
const MOST_TO_READ = 200;

/** The kernel's drawing, with its cards, edges and zoom buttons. */
export class Stage {
  /** @type {Map<string, Card>} */
  cards = new Map();
  /** @type {{ element: Element, source: Card, target: Card }[]} */
  #edges = [];
  #layer = shape("g");

  /**
   * @param {string} label
   * @param {(card: Card | undefined) => void} onpick
   */
  constructor(label, onpick) {
    const attributes = { class: "canvas", tabindex: "0", role: "listbox", "aria-label": label };
    this.canvas = html("div", attributes, shape("svg", {}, this.#layer));
    const viewport = new Viewport(this.canvas, this.#layer);
    this.viewport = viewport;
    const zoomIn = button("Zoom in", () => viewport.zoomBy(1.3), "M-4 0h8M0-4v8");
    const zoomOut = button("Zoom out", () => viewport.zoomBy(1 / 1.3), "M-4 0h8");
    const fit = button("Fit", () => viewport.fit(), "M-5-2v-3h3M2-5h3v3M5 2v3h-3M-2 5h-3v-3");
    this.element = html("div", "stage", this.canvas, html("div", "zoom", zoomOut, zoomIn, fit));
    this.canvas.onclick = ({ target }) => {
      const name = /** @type {Element} */ (target).closest(".card")?.getAttribute("data-name");
      this.canvas.focus({ preventScroll: true });
      if (!viewport.dragged) onpick(this.cards.get(name ?? ""));
    };
    this.canvas.addEventListener("keydown", (event) => {
      const arrow = event.shiftKey && ARROWS[event.key];
      const control = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit, f: fit }[event.key];
      if (arrow) viewport.panBy(-60 * arrow[0], -60 * arrow[1]);
      else if (control && !event.ctrlKey && !event.metaKey) control.click();
      else return;
      event.preventDefault();
    });
  }

  /** @param {Scene} scene */
  show({ svg, names, width, height }) {
    // Otherwise the browser would set every caption of a large graph just to measure the canvas.
    if (this.viewport.mode !== "moved") this.canvas.classList.add("far");
    this.#layer.innerHTML = svg;
    const elements = /** @type {NodeListOf<SVGGElement>} */ (this.#layer.querySelectorAll(".card"));
    const cards = names.map((name, index) => new Card(name, elements[index]));
    this.cards = new Map(cards.map((card) => [card.name, card]));
    this.#edges = [...this.#layer.querySelectorAll("[data-ends]")].map((element) => {
      const [source, target] = `${element.getAttribute("data-ends")}`.split(" ").map((end) => cards[+end]);
      if (element.matches(".edge:not(.refused)")) {
        source.children.push(target);
        target.parents.push(source);
      }
      return { element, source, target };
    });
    const fittedHeight = height * Math.max(READABLE_ZOOM, Math.min(1, 960 / (width || 1)));
    this.element.style.height = `${Math.max(180, Math.min(640, fittedHeight + 56))}px`;
    this.element.classList.toggle("empty", !names.length);
    this.viewport.content = { width: width || 1, height: height || 1 };
    this.viewport.opensReadable = names.length <= MOST_TO_READ;
    this.viewport.settle();
  }

  /**
   * @param {Faces} faces
   * @param {Record<string, string>} icons
   */
  paint(faces, icons) {
    for (const [name, face] of Object.entries(faces)) this.cards.get(name)?.paint(face, icons);
  }

  /** @param {Set<Card>[]} groups Dims every card outside these, and every edge that is not within one. */
  light(...groups) {
    this.canvas.classList.toggle("dimmed", groups.length > 0);
    for (const card of this.cards.values()) {
      const lit = groups.some((group) => group.has(card));
      card.element.classList.toggle("lit", lit);
    }
    for (const { element, source, target } of this.#edges) {
      const lit = groups.some((group) => group.has(source) && group.has(target));
      element.classList.toggle("lit", lit);
    }
  }

  /**
   * The nearest card in a direction, favouring those that share an edge.
   * @param {Card} from
   * @param {[number, number]} direction
   */
  neighbour(from, [dx, dy]) {
    const origin = from.area;
    const joined = new Set([...from.parents, ...from.children]);
    let [best, least] = [from, Infinity];
    for (const card of this.cards.values()) {
      const { x, y } = card.area;
      const ahead = (x - origin.x) * dx + (y - origin.y) * dy;
      const aside = Math.abs((x - origin.x) * dy + (y - origin.y) * dx);
      const distance = (ahead + 3 * aside) * (joined.has(card) ? 0.6 : 1);
      if (ahead > 20 && distance < least) [best, least] = [card, distance];
    }
    return best;
  }
}
