/** Building elements. Strings become text nodes, so a user's text is never parsed as markup. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes Or just a class.
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Node[]} children
 */
export function shape(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @param {string} d A path within 6 units of the origin. */
export function icon(d) {
  return shape("svg", { class: "icon", viewBox: "-7 -7 14 14", "aria-hidden": "true" }, shape("path", { d }));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [path] An icon to show in place of the label.
 */
export function button(label, onclick, path) {
  const element = path
    ? html("button", { class: "square", title: label, "aria-label": label }, icon(path))
    : html("button", {}, label);
  element.onclick = onclick;
  return element;
}

/** @param {string} text A sentence in which `backticks` mark names. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** @param {number} seconds Since the epoch. Gives the time for today, and otherwise the date. */
export function moment(seconds) {
  const when = new Date(seconds * 1000);
  const today = when.toDateString() === new Date().toDateString();
  return today ? when.toLocaleTimeString() : when.toLocaleDateString();
}

/**
 * A widget's outermost element, which keeps keys from the notebook's shortcuts and hides the still picture.
 * @param {import("@anywidget/types").AnyModel<any>} model
 * @param {Node[]} children
 */
export function widgetFrame(model, ...children) {
  const still = `img.${model.get("still_id")}`;
  const hider = html("style", {}, `${still},.jp-OutputArea-child:has(${still}){display:none!important}`);
  const gone = html("div", "gone", "This view's kernel is gone. Run its cell again for a live one.");
  const attributes = { class: "nbg frame", "data-lm-suppress-shortcuts": "true" };
  const root = html("div", attributes, hider, gone, ...children);
  // A view of a saved state gets this class from the widget manager, which overlooks most ends of a kernel.
  const end = () => root.parentElement?.classList.add("jupyter-widgets-disconnected");
  const { kernel } = /** @type {{ kernel?: import("@jupyterlab/services").Kernel.IKernelConnection }} */ (
    model.widget_manager
  );
  kernel?.statusChanged?.connect((_, status) => /restarting|dead/.test(status) && end());
  kernel?.disposed?.connect(end);
  root.onkeydown = (event) => event.stopPropagation();
  return root;
}
