/** @import { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application" */
/** @import { ICommandPalette, ISessionContext } from "@jupyterlab/apputils" */
/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Packages } from "./types" */
import { Link } from "./link.js";
import { drawMarks } from "./marks.js";
import { annotateRequests } from "./requests.js";
import { forceNode, updateNotebook } from "./update.js";

/** Each is a command and a button on the toolbar. */
const ACTIONS = [
  {
    id: "nbgraph:run-stale",
    label: "Run stale nodes",
    perform: updateNotebook,
    drawing: `<circle cx="5" cy="5" r="3.4"/><circle cx="5" cy="19" r="3.4"/>
      <path d="M13 5l10 7-10 7zM5.6 4.2l9 6-1.2 1.6-9-6zM4.4 18.2l9-6 1.2 1.6-9 6z"/>`,
  },
  {
    id: "nbgraph:force",
    label: "Force this node to run",
    perform: forceNode,
    drawing: `<path d="M2 4l14 8-14 8zM19 4h3v11h-3zM19 17h3v3h-3z"/>`,
  },
];

/** @type {WeakMap<ISessionContext, Link>} Views of one notebook share a session, and so a link. */
const links = new WeakMap();

/** @param {NotebookPanel} panel */
function follow(panel) {
  const link = links.get(panel.sessionContext) ?? new Link(panel.context);
  links.set(panel.sessionContext, link);
  const redraw = () => drawMarks(panel, link);
  link.watchers.add(redraw);
  panel.disposed.connect(() => link.watchers.delete(redraw));
  redraw();
  // A click on a button or a slider must not reach the kernel before the edit that came first.
  panel.node.addEventListener("focusout", () => link.tell());
  panel.node.addEventListener("pointerdown", () => link.tell(), true);
  return link;
}

/**
 * @param {INotebookTracker} tracker
 * @param {Event} event From the widget, with a cell's id. A copy of a notebook has the same ids, and another kernel.
 */
function visit(tracker, event) {
  const { id, kernel } = /** @type {CustomEvent<{ id: string, kernel?: string }>} */ (event).detail;
  const place = (/** @type {NotebookPanel} */ panel) =>
    panel.content.widgets.findIndex((cell) => cell.model.id === id);
  const holders = tracker.filter((panel) => place(panel) >= 0);
  const panel =
    holders.find(({ node }) => node.contains(/** @type {Node} */ (event.target))) ??
    holders.find(({ sessionContext }) => links.get(sessionContext)?.shown.kernel === kernel);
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
  const actions = ACTIONS.map((action) => {
    const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
      <g class="jp-icon3" fill="#616161">${action.drawing}</g></svg>`;
    return { ...action, icon: new ui.LabIcon({ name: action.id, svgstr }) };
  });

  /**
   * @param {typeof updateNotebook} perform
   * @param {NotebookPanel} panel
   */
  async function attempt(perform, panel) {
    try {
      await perform(packages, panel, links.get(panel.sessionContext) ?? follow(panel));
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
    notebook.NotebookActions.outputCleared.connect((_, { notebook: content, cell }) => {
      const panel = tracker.find((each) => each.content === content);
      const link = panel && links.get(panel.sessionContext);
      link?.displays.clear(/** @type {ICodeCellModel} */ (cell.model));
      link?.changed();
    });
    for (const { id, label, perform } of actions) {
      app.commands.addCommand(id, {
        label,
        isEnabled: () => tracker.currentWidget !== null,
        execute: () => tracker.currentWidget && attempt(perform, tracker.currentWidget),
      });
      palette?.addItem({ command: id, category: "Notebook Operations" });
    }

    /** @param {NotebookPanel} panel */
    const extend = (panel) => {
      follow(panel);
      for (const { id, label, perform, icon } of actions) {
        const button = new ui.ToolbarButton({
          icon,
          tooltip: label,
          onClick: () => void attempt(perform, panel),
        });
        if (!panel.toolbar.insertBefore("cellType", id, button)) panel.toolbar.addItem(id, button);
      }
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
