/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { Outputs } from "./types" */

/**
 * Which cells display what the kernel last gave them. It goes by a cell's model and not by its id:
 * a paste, a move, an undo or a reload makes a new model, whose outputs may be of any age.
 */
export class Displays {
  /** @type {WeakMap<ICodeCellModel, "given" | "cleared">} */
  #states = new WeakMap();
  /** @type {WeakSet<ICodeCellModel>} Those that this page is running, and that get their outputs natively. */
  #running = new WeakSet();

  /** @param {ICodeCellModel} cell */
  stateOf(cell) {
    return this.#states.get(cell) ?? (this.#running.has(cell) ? "running" : "unknown");
  }

  /** @param {ICodeCellModel} cell */
  begin(cell) {
    this.#states.delete(cell);
    this.#running.add(cell);
  }

  /** @param {ICodeCellModel} cell */
  end(cell) {
    this.#running.delete(cell);
  }

  /** @param {ICodeCellModel} cell */
  clear(cell) {
    this.#states.set(cell, "cleared");
  }

  /**
   * @param {ICodeCellModel} cell
   * @param {Outputs | undefined} outputs None, if they came natively to whichever page ran the cell.
   */
  take(cell, outputs) {
    const state = this.stateOf(cell);
    if (!outputs) {
      if (state === "running") this.#states.set(cell, "given");
      else if (state === "given") this.#states.delete(cell);
    } else if (state !== "running") {
      replace(cell, outputs);
      this.#states.set(cell, "given");
    }
  }
}

/**
 * @param {ICodeCellModel} cell
 * @param {Outputs} outputs
 */
function replace(cell, outputs) {
  const count = { execution_count: cell.executionCount };
  const counted = outputs.map((each) =>
    each.output_type === "execute_result" ? { ...each, ...count } : each,
  );
  if (canonical(counted) === canonical(cell.outputs.toJSON())) return;
  cell.outputs.clear();
  // Only what the kernel has just made is left, as after running the cell.
  cell.trusted = true;
  for (const output of counted) cell.outputs.add(output);
}

/** @param {unknown} outputs */
function canonical(outputs) {
  return JSON.stringify(outputs, (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(byKey)) : value,
  );
}

/** @type {(a: [string, unknown], b: [string, unknown]) => number} */
const byKey = ([a], [b]) => (a < b ? -1 : 1);
