/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Kernel } from "@jupyterlab/services" */
/** @import { Report } from "./types" */

const TARGET = "nbgraph";
const USES_NBGRAPH = /nbgraph|^\s*%%node\b|^\s*%graph\b/m;
const TYPING_PAUSE_MS = 200;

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
  #told = "";

  /** @param {NotebookPanel["context"]} context */
  constructor(context) {
    this.context = context;
    const session = context.sessionContext;
    session.kernelChanged.connect(() => this.#attach());
    session.statusChanged.connect((_, status) => {
      if (status.endsWith("restarting") || status === "dead") this.#adopt(undefined);
    });
    context.model.contentChanged.connect(() => {
      clearTimeout(this.#pause);
      this.#pause = setTimeout(() => this.tell(), TYPING_PAUSE_MS);
    });
    this.#attach();
  }

  get connected() {
    return this.#comm !== undefined && !this.#comm.isDisposed;
  }

  get cells() {
    const code = [...this.context.model.cells].filter((cell) => cell.type === "code");
    return /** @type {ICodeCellModel[]} */ (code);
  }

  get wanted() {
    return this.connected || this.cells.some((cell) => USES_NBGRAPH.test(cell.sharedModel.getSource()));
  }

  /** @param {string[]} queued */
  news(queued = []) {
    const cells = this.cells.map((cell) => [cell.id, cell.sharedModel.getSource()]);
    return { path: this.context.path, cells, queued };
  }

  /** Reports any edit. While cells are queued it waits, since the kernel would hear it no sooner. */
  tell() {
    if (!this.connected || this.queued.length || this.context.isDisposed) return;
    const news = this.news();
    const told = JSON.stringify(news);
    if (told !== this.#told) this.#comm?.send(news);
    this.#told = told;
  }

  /** @param {string} cellId */
  ended(cellId) {
    this.queued.splice(this.queued.indexOf(cellId), 1);
    // The kernel's last news came with a request, and may name cells that never ran.
    this.#told = "";
    this.tell();
  }

  /**
   * @param {"marks" | "unrun" | "run"} ask
   * @param {string | null} before
   * @returns {Promise<Report>} The answer, once the kernel has dealt with it.
   */
  async ask(ask, before = null) {
    /** @type {Report} */
    const answer = {};
    const future = this.#comm?.send({ ...this.news(), ask, before });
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
      await this.ask("marks");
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
    if (report.marks) {
      this.shown = report;
      for (const watcher of this.watchers) watcher();
    }
    const cell = report.replace && this.cells.find(({ id }) => id === report.replace);
    if (cell) {
      cell.outputs.clear();
      // Only what the kernel has just made is left, as after running the cell.
      cell.trusted = true;
      for (const output of report.outputs ?? []) cell.outputs.add(output);
    }
  }
}
