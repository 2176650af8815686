/** @import { Card } from "./card.js" */
/** @import { Details, Face } from "./types" */
import { button, html, icon, moment, prose } from "./dom.js";

/**
 * @typedef {object} Actions
 * @property {(action: string, nodes: string[], outputs?: Record<string, string>) => void} order
 * @property {() => void} close
 * @property {() => void} open Show the inside of a group.
 * @property {((face: Face) => void) | undefined} visit Scroll to a cell, where the Lab extension can.
 */

/** @type {Record<string, string[][]>} */
const VERDICTS = {
  waiting: [
    ["Approve", "approve"],
    ["Reject", "reject"],
  ],
  unknown: [
    ["It happened", "done"],
    ["Try again", "retry"],
  ],
};

/**
 * @param {string} title
 * @param {Node[]} content
 */
function section(title, content) {
  return content.length ? [html("section", {}, html("div", "heading", title), ...content)] : [];
}

/** @param {string[]} cells A name, what goes under it, and a figure. */
function entry([name, ...rest]) {
  const figure = html("span", "figure", rest.pop() ?? "");
  const title = rest.filter(Boolean).join(" · ");
  const about = html("span", { class: "about", title }, title);
  return html("div", "entry", html("span", "name", name), about, figure);
}

/** @param {string} name An output of an effect, which a person may have to give. */
function field(name) {
  return html("input", { name, "aria-label": name, placeholder: "text, or a Python literal" });
}

/** @param {Details["past"][number]} run */
function pastRun([start, outcome, took, place]) {
  return entry([outcome, moment(start), place === "main" ? "" : place, took]);
}

/**
 * A double click gives one order. Its second half may land on whatever button has taken the first one's place.
 * @param {string} label
 * @param {() => void} order
 */
function orderButton(label, order) {
  const element = button(label, order);
  element.onclick = ({ detail }) => detail > 1 || order();
  return element;
}

/**
 * @param {NonNullable<Face["folded"]>[number]} cell
 * @param {Actions} actions
 */
function foldedCell([name, line, face], { order, visit }) {
  const code = button(line || name, () => visit?.(face));
  Object.assign(code, { className: "name", title: `${line}\n${face.reason ?? ""}` });
  const state = html("span", { class: "chip", "data-look": face.look }, face.caption);
  const force = orderButton("Rerun", () => order("force", [name]));
  return html("div", "entry looker", code, state, force);
}

/**
 * The side panel. What the card knows is shown at once, since a busy kernel cannot send the details.
 * @param {Card} card
 * @param {Details | undefined} details
 * @param {string} code
 * @param {string} iconPath
 * @param {boolean} runnable
 * @param {Actions} actions
 * @param {Node[]} results Those that the node has had.
 */
export function detailsPanel({ name, face, element }, details, code, iconPath, runnable, actions, results) {
  const fields = runnable ? (details?.wanted.map(field) ?? []) : [];
  const typed = () => Object.fromEntries(fields.filter((each) => each.value).map((e) => [e.name, e.value]));
  const offers = [
    ...(details?.accepts ? [["Accept what it left", "accept"]] : fields.length ? [["Supply", "done"]] : []),
    ...(details?.rejected ? [["Approve after all", "approve"]] : []),
  ];
  const verdicts = VERDICTS[face.look] ?? offers;
  const orders = [...verdicts, ["Run to here", "run"], ["Force", "force"]];
  const buttons = runnable
    ? orders.map(([label, act]) => orderButton(label, () => actions.order(act, [name], typed())))
    : [];
  if (runnable && verdicts.length) buttons[0].className = "primary";
  const outputs = fields.map((each) => html("label", "entry", html("span", "name", each.name), each));
  if (element.matches(".group")) buttons.push(button("Open group", actions.open));
  if (actions.visit && face.cell) buttons.push(button("Go to cell", () => actions.visit?.(face)));
  const why = details?.why.length ? details.why : face.reason ? [face.reason] : [];
  const reasons = why.map((line) => html("div", "why", ...prose(line)));
  const close = button("Close", actions.close, "M-3-3l6 6m0-6l-6 6");
  return [
    html("header", {}, html("span", "name", name), close),
    html("span", { class: "chip", "data-look": face.look }, icon(iconPath), face.caption),
    html("div", "actions", ...buttons),
    ...section("Outputs that it lacks", outputs),
    ...section("Why", reasons),
    ...section("Error", details?.error ? [html("div", "error", details.error)] : []),
    ...section("Past results", results),
    ...section("Code", code ? [html("div", "code", code)] : []),
    ...section("Cells that look at it", face.folded?.map((cell) => foldedCell(cell, actions)) ?? []),
    ...section("Slow lines", details?.lines.map(entry) ?? []),
    ...section("Inputs", details?.inputs.map(entry) ?? []),
    ...section("Outputs", details?.outputs.map(entry) ?? []),
    ...section("Attempts", details?.past.map(pastRun) ?? []),
  ];
}
