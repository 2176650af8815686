/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Kernel } from "@jupyterlab/services" */
/** @import { Report, Told } from "./types" */
import { Displays } from "./displays.js";

const TARGET = "nbgraph";
/** Where a request has the news. See nbgraph/ipython/lab.py. */
export const NEWS = "nbgraph/2";
const USES_NBGRAPH = /nbgraph|^\s*%%node\b|^\s*%graph\b/m;
const TYPING_PAUSE_MS = 200;
const REDRAW_MS = 40;
const PATIENCE_MS = 1000;

/** One notebook's conversation with its kernel. */
export class Link {
  /** @type {Kernel.IComm | undefined} */
  #comm;
  /** @type {Report} The latest marks. */
  shown = {};
  /** @type {Set<() => void>} */
  watchers = new Set();
  /** @type {string[]} Ids of the cells that have been sent to run, and have not ended. */
  queued = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #frame;
  #told = "";
  displays = new Displays();
  /** @type {Map<string, Told[]>} The cells in each news that the kernel has not answered, by serial. */
  #sent = new Map();
  /** @type {Told[]} The cells that the latest marks are about. */
  #heard = [];
  /** @type {number | undefined} Since when the kernel has not seen the cells as they are. */
  #behindSince;

  /** @param {NotebookPanel["context"]} context */
  constructor(context) {
    this.context = context;
    const session = context.sessionContext;
    session.kernelChanged.connect(() => this.#attach());
    session.statusChanged.connect((_, status) => {
      if (status.endsWith("restarting") || status === "dead") this.#adopt(undefined);
    });
    context.model.contentChanged.connect(() => this.changed());
    this.#attach();
  }

  changed() {
    if (!this.connected) return;
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => this.tell(), TYPING_PAUSE_MS);
    this.#redraw();
  }

  get connected() {
    return this.#comm !== undefined && !this.#comm.isDisposed;
  }

  get cells() {
    const code = [...this.context.model.cells].filter((cell) => cell.type === "code");
    return /** @type {ICodeCellModel[]} */ (code);
  }

  /** @param {string} cellId */
  cell(cellId) {
    return this.cells.find(({ id }) => id === cellId);
  }

  get wanted() {
    return this.connected || this.cells.some((cell) => USES_NBGRAPH.test(cell.sharedModel.getSource()));
  }

  /** @param {string[]} queued */
  news(queued = []) {
    const news = { ...this.#describe(), queued, serial: String(Math.random()) };
    this.#sent.set(news.serial, news.cells);
    return news;
  }

  #describe() {
    /** @param {string} state */
    const idsOf = (state) =>
      this.cells.filter((cell) => this.displays.stateOf(cell) === state).map(({ id }) => id);
    /** @type {Told[]} */
    const cells = [...this.context.model.cells].map(({ id, type, sharedModel }) => [
      id,
      type,
      sharedModel.getSource(),
    ]);
    return { path: this.context.path, cells, unknown: idsOf("unknown"), cleared: idsOf("cleared") };
  }

  /** The cells whose marks an edit may have outdated. Those below it count once the kernel is slow to answer. */
  unheard() {
    const heard = this.#heard.filter(([, type]) => type === "code");
    const cells = this.cells.map(({ id, sharedModel }) => [id, sharedModel.getSource()]);
    const first = cells.findIndex(([id, text], at) => id !== heard[at]?.[0] || text !== heard[at][2]);
    if (first < 0) this.#behindSince = undefined;
    else if (this.#behindSince === undefined) {
      this.#behindSince = performance.now();
      setTimeout(() => this.#redraw(), PATIENCE_MS + 1);
    }
    const isBusy = this.context.sessionContext.session?.kernel?.status !== "idle";
    const isSlow = isBusy && performance.now() - (this.#behindSince ?? Infinity) > PATIENCE_MS;
    const texts = new Map(heard.map(([id, , text]) => [id, text]));
    const outdated = isSlow ? cells.slice(first) : cells.filter(([id, text]) => texts.get(id) !== text);
    return new Set(outdated.map(([id]) => id));
  }

  /** Reports any edit. While cells are queued it waits, since the kernel would hear it no sooner. */
  tell() {
    if (!this.connected || this.queued.length || this.context.isDisposed) return;
    const told = JSON.stringify(this.#describe());
    if (told !== this.#told) this.#comm?.send(this.news());
    this.#told = told;
  }

  /** @param {ICodeCellModel} cell */
  began(cell) {
    this.queued.push(cell.id);
    this.displays.begin(cell);
  }

  /**
   * @param {ICodeCellModel} cell
   * @param {string} cellId A cell that has been deleted meanwhile no longer says.
   */
  ended(cell, cellId) {
    this.queued.splice(this.queued.indexOf(cellId), 1);
    if (!this.queued.includes(cellId)) this.displays.end(cell);
    // The kernel's last news came with a request, and may name cells that never ran.
    this.#told = "";
    this.tell();
  }

  /**
   * @param {{ tried: string[] } | { force: string }} request With `tried`, the kernel runs stale nodes as far as the
   * next plain cell that it lacks and has not named before.
   */
  async ask(request) {
    /** @type {Report} */
    const answer = {};
    const future = this.#comm?.send({ ...this.news(), ...request });
    if (!future) return answer;
    future.onIOPub = ({ content }) => {
      if ("comm_id" in content && content.comm_id === this.#comm?.commId) Object.assign(answer, content.data);
    };
    await future.done;
    return answer;
  }

  async #attach() {
    this.#adopt(undefined);
    const kernel = this.context.sessionContext.session?.kernel;
    if (!kernel?.handleComms) return;
    kernel.registerCommTarget(TARGET, (comm) => this.#adopt(comm));
    // After a page reload the kernel's end is still open. A kernel that goes away first has none.
    const asked = kernel.requestCommInfo({ target_name: TARGET }).catch(() => undefined);
    const [reply] = await Promise.all([asked, this.context.ready]);
    const [id] = reply?.content.status === "ok" ? Object.keys(reply.content.comms) : [];
    if (id && !kernel.isDisposed && !kernel.hasComm(id)) {
      this.#adopt(kernel.createComm(TARGET, id));
      this.tell();
    }
  }

  /** @param {Kernel.IComm | undefined} comm */
  #adopt(comm) {
    this.#comm = comm;
    this.#told = "";
    this.#hear({ marks: {} });
    if (!comm) return;
    // On a subshell, a message could overtake the cells that were sent before it.
    if ("commsOverSubshells" in comm) Object.assign(comm, { commsOverSubshells: "disabled" });
    comm.onMsg = ({ content }) => this.#hear(content.data);
    comm.onClose = () => this.#adopt(undefined);
  }

  /** @param {Report} report */
  #hear(report) {
    const cell = report.cell && this.cell(report.cell);
    if (cell) {
      this.displays.take(cell, report.outputs);
      this.#told = "";
      // News that crossed this message has told the kernel otherwise.
      this.changed();
    }
    if (report.marks) this.shown = report;
    const serial = report.heard?.find((each) => this.#sent.has(each));
    for (const [each, cells] of serial ? this.#sent : []) {
      this.#sent.delete(each);
      this.#heard = cells;
      if (each === serial) break;
    }
    this.#redraw();
  }

  /** Once, however much happens in a moment. A moved cell has its new widget by then. */
  #redraw() {
    this.#frame ??= setTimeout(() => {
      this.#frame = undefined;
      for (const watcher of this.watchers) watcher();
    }, REDRAW_MS);
  }
}
