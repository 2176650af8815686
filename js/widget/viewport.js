/** @import { Area } from "./types" */

const LARGEST_ZOOM = 2.5;
const READABLE_ZOOM = 0.7;

/** Pan and zoom. The picture stays fitted to its element until the user moves it. */
export class Viewport {
  x = 0;
  y = 0;
  zoom = 1;
  fitted = true;
  dragged = false;
  content = { width: 1, height: 1 };

  /**
   * @param {HTMLElement} element
   * @param {SVGElement} layer
   */
  constructor(element, layer) {
    this.element = element;
    this.layer = layer;
    this.resizes = new ResizeObserver(() => this.fitted && this.fit());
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
    this.fitted = true;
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
    this.fitted = false;
    this.layer.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.zoom})`);
    this.element.classList.toggle("far", this.zoom < 0.4);
  }

  /** @param {Area} area To be in view, and large enough to read. */
  reveal(area) {
    if (this.fitted) this.fit();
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

  /** @param {WheelEvent} event A bare wheel is left to scroll the notebook. A pinch arrives with ctrlKey. */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    const turn = Math.max(-30, Math.min(30, event.deltaY));
    this.zoomBy(Math.exp(-turn / 100), event.clientX - left, event.clientY - top);
  }
}
