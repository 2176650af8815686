/** @import { Card } from "./card.js" */
/** @import { Stage } from "./stage.js" */
import { html } from "./dom.js";

/** Finding cards by a part of their name or code, or of the code that is folded into them. Enter goes to each in turn. */
export class Search {
  input = html("input", { type: "text", placeholder: "Search", "aria-label": "Search nodes" });
  #count = html("span", { "aria-live": "polite" });
  element = html("label", "search", this.input, this.#count);
  #turn = 0;

  /**
   * @param {Stage} stage
   * @param {(name: string) => string} codeOf
   * @param {() => void} onchange
   * @param {(card: Card) => void} onpick
   */
  constructor(stage, codeOf, onchange, onpick) {
    this.stage = stage;
    this.codeOf = codeOf;
    const changed = () => {
      this.#turn = 0;
      this.#count.textContent = this.input.value && `${this.matches?.length}`;
      onchange();
    };
    this.input.oninput = changed;
    this.input.onkeydown = ({ key }) => {
      const found = this.matches;
      if (key === "Enter" && found?.length) onpick(found[this.#turn++ % found.length]);
      if (key === "Escape") {
        this.input.value = "";
        changed();
        stage.canvas.focus({ preventScroll: true });
      }
    };
  }

  /** Undefined when nothing is being searched for. */
  get matches() {
    const text = this.input.value.toLowerCase();
    if (!text) return undefined;
    const has = (/** @type {string} */ name) => `${name}\n${this.codeOf(name)}`.toLowerCase().includes(text);
    const cards = [...this.stage.cards.values()];
    return cards.filter(({ name, face }) => has(name) || face.folded?.some(([each]) => has(each)));
  }
}
