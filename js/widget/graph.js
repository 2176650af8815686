/** @import { AnyModel, Render } from "@anywidget/types" */
/** @import { Card } from "./card.js" */
/** @import { Details, Face, GraphState } from "./types" */
import { detailsPanel } from "./details.js";
import { button, html, icon, prose, widgetFrame } from "./dom.js";
import { HistoryView } from "./history.js";
import { legend } from "./legend.js";
import { Search } from "./search.js";
import { ARROWS, Stage } from "./stage.js";
import { timelinePanel } from "./timeline.js";

/** `%graph`: a toolbar, the picture, the selected node's details and the timeline. */
class GraphView {
  stage = new Stage("Nodes. Arrows select, Enter goes to the cell, / searches.", (card) => this.#pick(card));
  search = new Search(
    this.stage,
    (name) => this.#codeOf(name),
    () => this.#light(),
    (card) => this.#select(card.name, true),
  );
  run = button("", () => this.#order("run", []));
  imports = button("Imports", () => this.#set("show_imports", !this.model.get("show_imports")));
  unfold = button("Unfold", () => this.#set("unfolded", !this.model.get("unfolded")));
  fates = html("span", "note fates");
  toggle = button("Timeline", () => this.#showTimeline(!!this.timeline.hidden));
  crumbs = html("span", "crumbs");
  banner = html("div", { class: "banner", role: "alert" });
  panel = html("aside", "details");
  timeline = html("div", { class: "timeline", hidden: "" });
  history = new HistoryView(
    (action, node, runs) => this.model.send({ action, nodes: [node], runs }),
    () => this.#describe(),
  );
  footer = html("div", "strip footer");
  #clockLead = 0;

  /** @param {AnyModel<GraphState>} model */
  constructor(model) {
    this.model = model;
    this.run.className = "primary";
    const tools = [
      this.run,
      this.fates,
      this.crumbs,
      html("span", "spacer"),
      this.search.element,
      this.unfold,
      this.imports,
      this.toggle,
    ];
    const [toolbar, body] = [
      html("div", "strip", ...tools),
      html("div", "body", this.stage.element, this.panel),
    ];
    this.element = widgetFrame(
      model,
      toolbar,
      this.banner,
      this.timeline,
      body,
      this.history.comparison,
      this.footer,
    );
    this.unfold.title = "Give a card to each cell that only looks at a value";
    this.stage.canvas.onkeydown = (event) => this.#press(event);
    model.on("change:scene", () => this.#draw());
    model.on("change:status", () => this.#paint());
    model.on("change:summary change:problem change:show_imports change:unfolded change:inside", () =>
      this.#summarise(),
    );
    model.on("change:selected", () => this.#light());
    model.on("change:selected change:details change:code", () => this.#describe());
    model.on("msg:custom", (comparison) => this.history.compare(comparison));
    model.on("change:timeline", () => this.#showTimeline(!this.timeline.hidden));
    this.#draw();
    this.#summarise();
  }

  get #selected() {
    return this.stage.cards.get(this.model.get("selected"));
  }

  /** @param {string} name */
  #codeOf(name) {
    const code = this.model.get("code");
    return Object.hasOwn(code, name) ? code[name] : "";
  }

  tick() {
    if (!this.model.get("status").clock) return;
    for (const card of this.stage.cards.values()) card.tick(Date.now() / 1000 + this.#clockLead);
  }

  #draw() {
    this.stage.show(this.model.get("scene"));
    this.#paint();
    this.#light();
  }

  #paint() {
    const [{ faces, clock }, icons] = [this.model.get("status"), this.model.get("icons")];
    // A status that waited for this view to open is old, which must not be taken for a slow clock.
    const lead = clock - Date.now() / 1000;
    this.#clockLead = lead > 0 || this.element.isConnected ? lead : 0;
    const before = this.#selected?.face;
    this.stage.paint(faces, icons);
    this.tick();
    this.footer.replaceChildren(...legend(this.stage.cards.values(), this.stage.canvas, icons));
    if (!before || before !== this.#selected?.face) this.#describe();
  }

  #summarise() {
    const { outlook, imports, folded, fates, cycle } = this.model.get("summary");
    this.fates.textContent = fates && `Last run: ${fates}`;
    this.unfold.hidden = !folded;
    this.unfold.ariaPressed = `${this.model.get("unfolded")}`;
    this.run.replaceChildren(icon("M-3-4.5l7 4.5-7 4.5z"), "Run stale", html("span", "outlook", outlook));
    this.run.disabled = !outlook;
    this.imports.hidden = !imports;
    this.imports.ariaPressed = `${this.model.get("show_imports")}`;
    const refused = cycle.length ? `Refused, since it is a cycle: \`${cycle.join(" → ")}\`` : "";
    this.banner.replaceChildren(...prose(this.model.get("problem") || refused));
    this.banner.hidden = !this.banner.textContent;
    const inside = this.model.get("inside");
    const trail = inside.length ? ["Notebook", ...inside] : [];
    this.crumbs.replaceChildren(
      ...trail.map((name, depth) => button(name, () => this.#enter(inside.slice(0, depth)))),
    );
  }

  #light() {
    const [chosen, matches] = [this.#selected, this.search.matches];
    if (matches) this.stage.light(new Set(matches));
    else if (chosen) this.stage.light(chosen.reach("parents"), chosen.reach("children"));
    else this.stage.light();
    for (const card of this.stage.cards.values()) card.element.ariaSelected = `${card === chosen}`;
  }

  #describe() {
    const card = this.#selected;
    this.panel.hidden = !card;
    this.history.turnTo(card?.name ?? "");
    if (!card) return;
    const [details, inside] = [this.model.get("details"), this.model.get("inside")];
    const own = details.name === card.name ? /** @type {Details} */ (details) : undefined;
    const { look } = card.face;
    const runnable = !inside.length && look !== "file" && look !== "plain";
    const content = detailsPanel(
      card,
      own,
      this.#codeOf(card.name),
      this.model.get("icons")[look],
      runnable,
      {
        order: (action, nodes, outputs) => this.#order(action, nodes, outputs),
        close: () => this.#select(""),
        open: () => this.#enter([...inside, card.name]),
        visit: document.body.dataset.nbgraphLab ? (face) => this.#visit(face) : undefined,
      },
      own ? this.history.list(own.history) : [],
    );
    this.panel.replaceChildren(...content);
  }

  /** @param {boolean} shown */
  #showTimeline(shown) {
    this.timeline.hidden = !shown;
    this.toggle.ariaPressed = `${shown}`;
    const select = (/** @type {string} */ node) => this.#select(node, true);
    if (shown) this.timeline.replaceChildren(...timelinePanel(this.model.get("timeline"), select));
  }

  /** @param {Card | undefined} card Scrolling at the first click would carry its details out of sight. */
  #pick(card) {
    const again = card === this.#selected;
    if (card && again && card.element.matches(".group"))
      this.#enter([...this.model.get("inside"), card.name]);
    else {
      this.#select(card?.name ?? "", true);
      if (card && (again || !this.element.closest(".jp-Notebook"))) this.#visit(card.face);
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [chosen, arrow] = [this.#selected, !event.shiftKey && ARROWS[event.key]];
    const [first] = this.stage.cards.values();
    if (arrow && first) this.#select((chosen ? this.stage.neighbour(chosen, arrow) : first).name, true);
    else if (event.key === "Enter") this.#pick(chosen);
    else if (event.key === "Escape") this.#select("");
    else if (event.key === "/") this.search.input.focus();
    else return;
    event.preventDefault();
  }

  /** @param {string} name */
  #select(name, reveal = false) {
    this.#set("selected", name);
    if (reveal && this.#selected) this.stage.viewport.reveal(this.#selected.area);
  }

  /** @param {string[]} groups */
  #enter(groups) {
    this.stage.viewport.mode = "opened";
    this.#select("");
    this.#set("inside", groups);
  }

  /** @param {Face} face */
  #visit({ cell }) {
    const detail = { id: cell, kernel: this.model.get("kernel") };
    if (cell) this.element.dispatchEvent(new CustomEvent("nbgraph:visit", { bubbles: true, detail }));
  }

  /**
   * @param {string} action
   * @param {string[]} nodes
   * @param {Record<string, string>} outputs
   */
  #order(action, nodes, outputs = {}) {
    this.model.send({ action, nodes, outputs, look: this.#selected?.face.look });
  }

  /**
   * @template {keyof GraphState} Trait
   * @param {Trait} trait
   * @param {GraphState[Trait]} value
   */
  #set(trait, value) {
    this.model.set(trait, value);
    this.model.save_changes();
  }
}

/** @type {Render<GraphState>} */
function render({ model, el }) {
  const view = new GraphView(model);
  el.append(view.element);
  const ticks = setInterval(() => view.tick(), 100);
  return () => {
    clearInterval(ticks);
    view.stage.viewport.resizes.disconnect();
  };
}

export default { render };
