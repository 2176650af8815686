/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Link } from "./link.js" */
/** @import { Packages, Report } from "./types" */
import { NEWS } from "./link.js";

const LOADS_NBGRAPH = /^\s*%(re)?load_ext\s+nbgraph\b/m;
const MOST_PROBLEMS = 3;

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

  /** @param {ICodeCellModel | undefined} model A cell that fails stops no other, unless it was interrupted. */
  const run = async (model) => {
    const cells = panel.content.widgets.filter((cell) => cell.model === model);
    if (await notebook.NotebookActions.runCells(panel.content, cells, session)) return;
    if (model?.outputs.toJSON().some(({ ename }) => ename === "KeyboardInterrupt"))
      throw new Error("Interrupted");
  };

  if (!link.connected) {
    const loader = link.cells.findIndex((cell) => LOADS_NBGRAPH.test(cell.sharedModel.getSource()));
    for (const cell of link.cells.slice(0, loader + 1)) await run(cell);
    const request = { code: "%load_ext nbgraph", store_history: false };
    if (loader < 0) await kernel.requestExecute(request, true, { [NEWS]: link.news() }).done;
    if (!link.connected) throw new Error("nbgraph could not be loaded. Install it for this kernel.");
  }
  /** @type {string[]} */
  const tried = [];
  let answer = await link.ask({ tried });
  while (answer.next) {
    tried.push(answer.next);
    await run(link.cell(answer.next));
    answer = await link.ask({ tried });
  }
  complain(answer);
}

/**
 * Runs the active cell's node, whatever the cache has.
 * @param {Packages} _
 * @param {NotebookPanel} panel
 * @param {Link} link
 */
export async function forceNode(_, panel, link) {
  if (!link.connected) throw new Error("nbgraph is not loaded in this kernel. Press Run stale nodes first.");
  complain(await link.ask({ force: panel.content.activeCell?.model.id ?? "" }));
}

/** @param {Report} answer */
function complain({ problems = [] }) {
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  if (problems.length) throw new Error([...problems.slice(0, MOST_PROBLEMS), ...more].join("; "));
}
