/** JupyterLab's own packages, which arrive at run time rather than by import. */
export interface Packages {
  apputils: typeof import("@jupyterlab/apputils");
  cells: typeof import("@jupyterlab/cells");
  notebook: typeof import("@jupyterlab/notebook");
  ui: typeof import("@jupyterlab/ui-components");
}

export type Mark = [look: string, title: string, reason: string];
export type Told = [id: string, type: string, source: string];
export type Outputs = Parameters<import("@jupyterlab/cells").ICodeCellModel["outputs"]["fromJSON"]>[0];

/** What nbgraph/ipython/lab.py and displays.py send. */
export interface Report {
  marks?: Record<string, Mark>;
  looks?: Record<string, [colour: string, icon: string]>;
  lines?: Record<string, string>;
  heard?: string[];
  kernel?: string;
  cell?: string;
  outputs?: Outputs;
  next?: string | null;
  problems?: string[];
}
