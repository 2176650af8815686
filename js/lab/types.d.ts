/** JupyterLab's own packages, which arrive at run time rather than by import. */
export interface Packages {
  apputils: typeof import("@jupyterlab/apputils");
  cells: typeof import("@jupyterlab/cells");
  notebook: typeof import("@jupyterlab/notebook");
  ui: typeof import("@jupyterlab/ui-components");
}

export type Mark = [look: string, title: string, reason: string];

/** What nbgraph/ipython/lab.py sends. */
export interface Report {
  marks?: Record<string, Mark>;
  looks?: Record<string, [colour: string, icon: string]>;
  replace?: string;
  outputs?: Parameters<import("@jupyterlab/cells").ICodeCellModel["outputs"]["fromJSON"]>[0];
  unrun?: string[];
  problem?: string;
}
