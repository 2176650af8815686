/** @import { Area } from "./types" */

const LARGEST_ZOOM = 2.5;
export const READABLE_ZOOM = 0.8;

/** Pan and zoom. The picture keeps to its element's size until the user moves it. */
export class Viewport {
  x = 0;
  y = 0;
  zoom = 1;
  /** @type {"opened" | "fitted" | "moved"} */
  mode = "opened";
  opensReadable = true;
  dragged = false;
  content = { width: 1, height: 1 };

  /**
   * @param {HTMLElement} element
   * @param {SVGElement} layer
   */
  constructor(element, layer) {
    this.element = element;
    this.layer = layer;
    this.resizes = new ResizeObserver(() => this.settle());
    this.resizes.observe(element);
    element.onpointerdown = (event) => this.#drag(event);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get #fittingZoom() {
    const { clientWidth, clientHeight } = this.element;
    return Math.min(1, clientWidth / this.content.width, clientHeight / this.content.height) || 1;
  }

  fit() {
    if (!this.element.clientWidth) return;
    this.zoom = this.#fittingZoom;
    this.#centre({ x: 0, y: 0, ...this.content });
    this.mode = "fitted";
  }

  /** A picture that would fit only too small to read opens at its start. */
  settle() {
    const { mode, content } = this;
    const { clientWidth, clientHeight } = this.element;
    if (mode === "moved" || !clientWidth) return;
    this.fit();
    if (mode === "opened" && this.opensReadable && this.zoom < READABLE_ZOOM) {
      this.zoom = Math.max(READABLE_ZOOM, Math.min(1, clientWidth / content.width));
      const [width, height] = [clientWidth / this.zoom, clientHeight / this.zoom];
      const first = /** @type {SVGGElement | null} */ (this.layer.querySelector(".card"));
      const { e = 0, f = 0 } = first?.transform.baseVal[0].matrix ?? {};
      const start = (/** @type {number[]} */ ...[at, seen, whole]) =>
        whole < seen ? (whole - seen) / 2 : Math.max(0, Math.min(at - seen / 2, whole - seen));
      this.#centre({ x: start(e, width, content.width), y: start(f, height, content.height), width, height });
    }
    this.mode = mode;
  }

  /** @param {number} factor */
  zoomBy(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const zoom = Math.min(LARGEST_ZOOM, Math.max(this.#fittingZoom / 2, this.zoom * factor));
    const ratio = zoom / this.zoom;
    this.zoom = zoom;
    this.panBy((x - this.x) * (1 - ratio), (y - this.y) * (1 - ratio));
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  panBy(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.mode = "moved";
    this.layer.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.zoom})`);
    this.element.classList.toggle("far", this.zoom < 0.4);
  }

  /** @param {Area} area To be in view, and large enough to read. */
  reveal(area) {
    this.settle();
    const left = this.x + area.x * this.zoom;
    const top = this.y + area.y * this.zoom;
    const right = left + area.width * this.zoom;
    const bottom = top + area.height * this.zoom;
    const inView =
      left > 0 && top > 0 && right < this.element.clientWidth && bottom < this.element.clientHeight;
    if (inView && this.zoom >= 0.5) return;
    this.zoom = Math.max(this.zoom, READABLE_ZOOM);
    this.#centre(area);
  }

  /** @param {Area} area */
  #centre({ x, y, width, height }) {
    this.x = this.element.clientWidth / 2 - (x + width / 2) * this.zoom;
    this.y = this.element.clientHeight / 2 - (y + height / 2) * this.zoom;
    this.panBy(0, 0);
  }

  /** @param {PointerEvent} down */
  #drag(down) {
    if (down.button) return;
    let last = down;
    this.dragged = false;
    this.element.onpointermove = (move) => {
      const [dx, dy] = [move.clientX - last.clientX, move.clientY - last.clientY];
      if (!move.buttons) this.element.onpointermove = null;
      else if (this.dragged || Math.hypot(dx, dy) > 4) {
        // Capturing any earlier would take the click away from the card under the pointer.
        this.element.setPointerCapture(down.pointerId);
        this.dragged = true;
        this.panBy(dx, dy);
        last = move;
      }
    };
  }

  /** @param {WheelEvent} event A pinch arrives with ctrlKey. */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return this.#scroll(event);
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    const turn = Math.max(-30, Math.min(30, event.deltaY));
    this.zoomBy(Math.exp(-turn / 100), event.clientX - left, event.clientY - top);
  }

  /** @param {WheelEvent} event It is left to the notebook, unless the picture has the focus and more to show. */
  #scroll(event) {
    const [above, below] = [-this.y, this.y + this.content.height * this.zoom - this.element.clientHeight];
    const dy = Math.max(-Math.max(0, above), Math.min(Math.max(0, below), event.deltaY));
    if (Math.abs(dy) < 1 || document.activeElement !== this.element) return;
    event.preventDefault();
    this.panBy(0, -dy);
  }
}
