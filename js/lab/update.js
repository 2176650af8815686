/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Link } from "./link.js" */
/** @import { Packages } from "./types" */

const LOADS_NBGRAPH = /^\s*%(re)?load_ext\s+nbgraph\b/m;

/**
 * Registers every node and runs what is stale. Running every cell would also run `--manual` nodes, so
 * only the plain cells that this kernel lacks are run as cells, each after the nodes above it.
 * @param {Packages} packages
 * @param {NotebookPanel} panel
 * @param {Link} link
 */
export async function updateNotebook({ notebook }, panel, link) {
  const session = panel.sessionContext;
  await session.ready;
  const kernel = session.session?.kernel;
  if (!kernel) throw new Error("This notebook has no kernel. Choose one, then try again.");

  /** @param {string[]} ids */
  const runCells = (ids) => {
    const cells = panel.content.widgets.filter((cell) => ids.includes(cell.model.id));
    return notebook.NotebookActions.runCells(panel.content, cells, session);
  };
  /** @param {string | null} before */
  const runNodes = async (before) => {
    const { problem } = await link.ask("run", before);
    if (problem) throw new Error(problem);
  };

  if (!link.connected) {
    const loader = link.cells.findIndex((cell) => LOADS_NBGRAPH.test(cell.sharedModel.getSource()));
    if (loader < 0) {
      const request = { code: "%load_ext nbgraph", store_history: false };
      await kernel.requestExecute(request, true, { nbgraph: link.news() }).done;
    } else if (!(await runCells(link.cells.slice(0, loader + 1).map((cell) => cell.id)))) return;
    if (!link.connected) throw new Error("nbgraph could not be loaded. Install it for this kernel.");
  }
  for (const id of (await link.ask("unrun")).unrun ?? []) {
    await runNodes(id);
    if (!(await runCells([id]))) return;
  }
  await runNodes(null);
}
