/** @import { ISessionContext } from "@jupyterlab/apputils" */
/** @import { Link } from "./link.js" */
/** @import { Packages } from "./types" */
import { NEWS } from "./link.js";

/**
 * Puts the notebook's cells and queue into the metadata of execute requests.
 *
 * Run All sends every request in one go, and a comm message would wait behind them all. JupyterLab has
 * no signal for "these cells are about to run", so each request is held for one microtask, by the end
 * of which the whole batch is known.
 * @param {Packages["cells"]["CodeCell"]} CodeCell
 * @param {(session: ISessionContext) => Link | undefined} linkOf
 */
export function annotateRequests(CodeCell, linkOf) {
  const execute = CodeCell.execute;
  /** @type {Set<Link>} */
  const uninformed = new Set();

  CodeCell.execute = async (cell, session, metadata) => {
    const link = linkOf(session);
    const { model } = cell;
    const { id, sharedModel } = model;
    const source = sharedModel.getSource();
    if (!link || !source.trim() || !(uninformed.has(link) || link.wanted))
      return execute(cell, session, metadata);
    link.began(model);
    uninformed.add(link);
    await Promise.resolve();
    // The first request speaks for its batch, but nbgraph hears nothing before the cell that loads it.
    const speaks = uninformed.delete(link) || (!link.connected && source.includes("nbgraph"));
    const nbgraph = speaks ? link.news(link.queued.slice(link.queued.lastIndexOf(id) + 1)) : {};
    try {
      return await execute(cell, session, { ...metadata, [NEWS]: nbgraph });
    } finally {
      link.ended(model, id);
    }
  };
}
