/** @import { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application" */
/** @import { ICommandPalette, ISessionContext } from "@jupyterlab/apputils" */
/** @import { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Packages } from "./types" */
import { Link } from "./link.js";
import { drawMarks } from "./marks.js";
import { annotateRequests } from "./requests.js";
import { updateNotebook } from "./update.js";

const COMMAND = "nbgraph:run-stale";
const LABEL = "Run stale nodes";
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
<g class="jp-icon3" fill="#616161"><circle cx="5" cy="5" r="3.4"/><circle cx="5" cy="19" r="3.4"/>
<path d="M13 5l10 7-10 7zM5.6 4.2l9 6-1.2 1.6-9-6zM4.4 18.2l9-6 1.2 1.6-9 6z"/></g></svg>`;

/** @type {WeakMap<ISessionContext, Link>} Views of one notebook share a session, and so a link. */
const links = new WeakMap();

/** @param {NotebookPanel} panel */
function follow(panel) {
  const link = links.get(panel.sessionContext) ?? new Link(panel.context);
  links.set(panel.sessionContext, link);
  const redraw = () => drawMarks(panel, link.shown);
  link.watchers.add(redraw);
  panel.disposed.connect(() => link.watchers.delete(redraw));
  // Moving a cell makes a new widget for it, after this signal.
  panel.context.model.cells.changed.connect(() => queueMicrotask(() => panel.isDisposed || redraw()), panel);
  // A click on a button or a slider must not reach the kernel before the edit that came first.
  panel.node.addEventListener("focusout", () => link.tell());
  panel.node.addEventListener("pointerdown", () => link.tell(), true);
  return link;
}

/**
 * @param {INotebookTracker} tracker
 * @param {Event} event From the widget, with a cell's id.
 */
function visit(tracker, event) {
  const { detail: id, target } = /** @type {CustomEvent<string>} */ (event);
  const place = (/** @type {NotebookPanel} */ panel) =>
    panel.content.widgets.findIndex((cell) => cell.model.id === id);
  const holders = tracker.filter((panel) => place(panel) >= 0);
  const panel = holders.find(({ node }) => node.contains(/** @type {Node} */ (target))) ?? holders[0];
  if (!panel) return;
  panel.content.deselectAll();
  panel.content.activeCellIndex = place(panel);
  void panel.content.scrollToItem(place(panel), "center");
}

/**
 * @param {Packages} packages
 * @returns {JupyterFrontEndPlugin<void>}
 */
export function createPlugin(packages) {
  const { apputils, cells, notebook, ui } = packages;
  const icon = new ui.LabIcon({ name: COMMAND, svgstr: ICON });

  /** @param {NotebookPanel} panel */
  async function update(panel) {
    try {
      await updateNotebook(packages, panel, links.get(panel.sessionContext) ?? follow(panel));
    } catch (error) {
      apputils.Notification.error(/** @type {Error} */ (error).message, { autoClose: 8000 });
    }
  }

  /**
   * @param {JupyterFrontEnd} app
   * @param {INotebookTracker} tracker
   * @param {ICommandPalette | null} palette
   */
  function activate(app, tracker, palette) {
    const href = new URL("style.css", import.meta.url).href;
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    document.body.dataset.nbgraphLab = "on";
    document.addEventListener("nbgraph:visit", (event) => visit(tracker, event));
    annotateRequests(cells.CodeCell, (session) => links.get(session));
    app.commands.addCommand(COMMAND, {
      label: LABEL,
      isEnabled: () => tracker.currentWidget !== null,
      execute: () => tracker.currentWidget && update(tracker.currentWidget),
    });
    palette?.addItem({ command: COMMAND, category: "Notebook Operations" });

    /** @param {NotebookPanel} panel */
    const extend = (panel) => {
      follow(panel);
      const button = new ui.ToolbarButton({ icon, tooltip: LABEL, onClick: () => void update(panel) });
      if (!panel.toolbar.insertBefore("cellType", COMMAND, button)) panel.toolbar.addItem(COMMAND, button);
    };
    tracker.forEach(extend);
    tracker.widgetAdded.connect((_, panel) => extend(panel));
  }

  return {
    id: "nbgraph:plugin",
    description: "Keeps nbgraph in step with the notebook's cells.",
    autoStart: true,
    requires: [notebook.INotebookTracker],
    optional: [apputils.ICommandPalette],
    activate,
  };
}
