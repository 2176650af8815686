/** @import { AnyModel, Render } from "@anywidget/types" */
/** @import { Card } from "./card.js" */
/** @import { Faces, Lesson, StepsState } from "./types" */
import { button, html, prose, widgetFrame } from "./dom.js";
import { speedupChart } from "./speedup.js";
import { Stage } from "./stage.js";

const TOPICS = { order: "Find an order", change: "What if I change this?", cycle: "The refused cycle" };

/**
 * @param {string} title
 * @param {string} look
 * @param {string[]} names
 */
function tray(title, look, names) {
  const chips = names.map((name) => html("span", { class: "chip", "data-look": look }, name));
  return html("div", `tray ${look}`, html("span", "heading", title), ...chips);
}

/** `%graph steps`: plays the kernel's lesson forwards and back. */
class StepsView {
  stage = new Stage("Nodes. Left and right arrows step.", (card) => card && this.#suppose(card));
  topics = Object.entries(TOPICS).map(([topic, label]) => {
    const tab = button(label, () => this.#ask({ topic, changed: "", unchanged: [] }));
    tab.value = topic;
    return tab;
  });
  back = button("Back", () => this.#go(this.#at - 1));
  next = button("Next", () => this.#go(this.#at + 1));
  scrubber = html("input", { type: "range", "aria-label": "Step" });
  workers = html("input", { type: "range", min: "1", "aria-label": "Workers" });
  workerCount = html("b");
  chart = html("div", "chart");
  place = html("span", "place");
  say = html("div", { class: "say", "aria-live": "polite" });
  trays = html("div", "trays");
  pool = html(
    "div",
    "strip footer",
    html("label", {}, "Workers", this.workers, this.workerCount),
    this.chart,
  );
  #at = 0;
  /** @type {Lesson} */
  #lesson = { topic: "order", steps: [], faces: {}, refused: false };

  /** @param {AnyModel<StepsState>} model */
  constructor(model) {
    this.model = model;
    this.next.className = "primary";
    const controls = [this.place, this.scrubber, this.back, this.next];
    const toolbar = html("div", "strip", ...this.topics, html("span", "spacer"), ...controls);
    const parts = [toolbar, this.say, this.stage.element, this.trays, this.pool];
    this.element = widgetFrame(model, ...parts);
    this.scrubber.oninput = () => this.#go(this.scrubber.valueAsNumber);
    this.workers.oninput = () => this.#ask({ workers: this.workers.valueAsNumber });
    this.stage.canvas.onkeydown = (event) => {
      const to = { ArrowLeft: this.#at - 1, ArrowRight: this.#at + 1, Home: 0, End: Infinity }[event.key];
      if (to === undefined || event.shiftKey) return;
      event.preventDefault();
      this.#go(to);
    };
    model.on("change:scene", () => this.#draw());
    model.on("change:lesson", () => this.#begin());
    model.on("change:speedup change:workers", () => this.#chart());
    this.#draw();
    this.#chart();
  }

  #draw() {
    this.stage.show(this.model.get("scene"));
    this.#begin();
  }

  #begin() {
    const before = this.#lesson;
    this.#lesson = JSON.parse(this.model.get("lesson"));
    const { topic, refused, steps } = this.#lesson;
    for (const tab of this.topics) {
      tab.ariaPressed = `${tab.value === topic}`;
      tab.hidden = tab.value === "cycle" && !refused;
    }
    this.trays.hidden = this.pool.hidden = topic !== "order";
    // Supposing that a result stays the same goes on with the story, from where that makes a difference.
    const differs = steps.findIndex(({ say }, at) => say !== before.steps[at]?.say);
    this.#go(topic !== "change" ? 0 : differs < 0 ? this.#at : differs);
  }

  /** @param {number} wanted */
  #go(wanted) {
    const { topic, steps, faces: fixed } = this.#lesson;
    this.#at = Math.max(0, Math.min(steps.length - 1, wanted));
    /** @type {Faces} */
    const faces = Object.create(null);
    for (const name of this.stage.cards.keys()) faces[name] = { look: "pending", caption: "node" };
    Object.assign(faces, fixed, ...steps.slice(0, this.#at + 1).map((step) => step.faces));
    this.stage.paint(faces, this.model.get("icons"));

    const { say, faces: touched = {}, ready = [], running = [], clock = "" } = steps[this.#at] ?? {};
    for (const { name, element } of this.stage.cards.values()) {
      element.ariaSelected = `${this.#at > 0 && Object.hasOwn(touched, name)}`;
    }
    const invitation =
      topic === "change" ? "Click the node that you would change." : "There are no nodes yet.";
    const cutoff =
      topic === "change" && say
        ? "Press Next to see it spread. Click a stale node to suppose that its result stays the same."
        : "";
    this.say.replaceChildren(html("div", {}, ...prose(say ?? invitation)), html("div", "note", cutoff));
    const time = html("div", "tray", html("span", "heading", "Clock"), clock);
    this.trays.replaceChildren(
      tray("Ready queue", "ready", ready),
      tray("Running", "running", running),
      time,
    );
    this.place.textContent = steps.length ? `Step ${this.#at + 1} of ${steps.length}` : "";
    this.scrubber.max = `${Math.max(0, steps.length - 1)}`;
    this.scrubber.value = `${this.#at}`;
    this.back.ariaDisabled = `${this.#at === 0}`;
    this.next.ariaDisabled = `${this.#at >= steps.length - 1}`;
  }

  #chart() {
    const [speedup, workers] = [this.model.get("speedup"), this.model.get("workers")];
    this.workers.max = `${speedup.times.length}`;
    this.workers.value = this.workerCount.textContent = `${workers}`;
    this.chart.replaceChildren(...speedupChart(speedup, workers));
  }

  /** @param {Card} card */
  #suppose({ name, face }) {
    const [changed, unchanged] = [this.model.get("changed"), this.model.get("unchanged")];
    const supposing = this.model.get("topic") === "change";
    if (supposing && unchanged.includes(name))
      this.#ask({ unchanged: unchanged.filter((other) => other !== name) });
    else if (supposing && name === changed) this.#ask({ changed: "", unchanged: [] });
    else if (supposing && face.look === "stale") this.#ask({ unchanged: [...unchanged, name] });
    else this.#ask({ topic: "change", changed: name, unchanged: [] });
  }

  /** @param {Partial<StepsState>} traits */
  #ask(traits) {
    for (const [trait, value] of Object.entries(traits))
      this.model.set(/** @type {keyof StepsState} */ (trait), value);
    this.model.save_changes();
  }
}

/** @type {Render<StepsState>} */
function render({ model, el }) {
  const view = new StepsView(model);
  el.append(view.element);
  return () => view.stage.viewport.resizes.disconnect();
}

export default { render };
