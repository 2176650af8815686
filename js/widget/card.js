/** @import { Face } from "./types" */
import { shape } from "./dom.js";

/** @param {number} seconds */
function stopwatch(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return `${Math.floor(seconds / 60)}:${`${Math.floor(seconds % 60)}`.padStart(2, "0")}`;
}

/** One box of the kernel's drawing, repainted in place. */
export class Card {
  /** @type {Face} */
  face = { look: "pending", caption: "" };
  /** @type {Card[]} */
  parents = [];
  /** @type {Card[]} */
  children = [];
  /** @type {SVGElement | undefined} */
  #bar;
  /** @type {SVGElement | undefined} */
  #degree;
  /** @type {SVGElement | undefined} */
  #fate;
  #painted = "";

  /**
   * @param {string} name
   * @param {SVGGElement} element
   */
  constructor(name, element) {
    this.name = name;
    this.element = element;
    element.dataset.name = name;
    element.setAttribute("role", "option");
  }

  get area() {
    const { e: x, f: y } = this.element.transform.baseVal[0].matrix;
    const { width, height } = /** @type {SVGRectElement} */ (this.element.querySelector("rect"));
    return { x, y, width: width.baseVal.value, height: height.baseVal.value };
  }

  /**
   * @param {Face} face
   * @param {Record<string, string>} icons
   */
  paint(face, icons) {
    const painted = JSON.stringify(face);
    if (painted === this.#painted) return;
    this.#painted = painted;
    this.face = face;
    this.element.dataset.look = face.look;
    this.element.setAttribute("aria-label", `${this.name}, ${face.caption}`);
    this.element.querySelector("path")?.setAttribute("d", icons[face.look]);
    this.#write("title", [this.name, face.reason].filter(Boolean).join("\n"));
    this.#write(".caption", face.caption);
    this.#bar?.remove();
    this.#degree?.remove();
    this.#fate?.remove();
    const behind = face.folded?.find(([, , { look }]) => look !== "fresh" && look !== "cached");
    this.element.querySelector(".folded")?.setAttribute("data-look", behind?.[2].look ?? "plain");
    if (face.fate) {
      const transform = `translate(${this.area.width - 38} 0)`;
      const pill = shape("rect", { x: -28, y: -7, width: 56, height: 14, rx: 7 });
      const word = shape("text", { y: 3 }, new Text(face.fate));
      this.#fate = shape("g", { class: `fate ${face.fate}`, transform }, pill, word);
      this.element.append(this.#fate);
    }
    if (face.degree !== undefined) {
      const count = shape("text", { y: 4 }, new Text(`${face.degree}`));
      const transform = `translate(${this.area.width - 6} 3)`;
      this.#degree = shape("g", { class: "degree", transform }, shape("circle", { r: 10 }), count);
      this.element.append(this.#degree);
    }
  }

  /** @param {number} now The kernel's clock. */
  tick(now) {
    const { started, usual, progress } = this.face;
    if (started === undefined) return;
    const elapsed = Math.max(0, now - started);
    const against = usual
      ? `${stopwatch(elapsed)} of ~${stopwatch(usual)}`
      : `running · ${stopwatch(elapsed)}`;
    this.#write(".caption", progress ? `${progress.join("/")} · ${stopwatch(elapsed)}` : against);
    const share = progress ? progress[0] / (progress[1] || 1) : usual ? elapsed / usual : 0;
    this.#bar ??= shape("rect", { class: "bar", x: 9, y: 42, height: 3, rx: 1.5 });
    this.#bar.setAttribute("width", `${Math.min(1, share) * (this.area.width - 18)}`);
    if (!this.#bar.isConnected) this.element.append(this.#bar);
  }

  /** @param {"parents" | "children"} way Everything that lies this way, and the card itself. */
  reach(way) {
    /** @type {Set<Card>} */
    const found = new Set([this]);
    for (const card of found) for (const next of card[way]) found.add(next);
    return found;
  }

  /**
   * @param {string} selector
   * @param {string} text
   */
  #write(selector, text) {
    this.element.querySelector(selector)?.replaceChildren(text);
  }
}
