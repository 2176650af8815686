/** The traits that nbgraph/views sends. */

export interface Face {
  look: string;
  caption: string;
  reason?: string;
  cell?: string;
  started?: number;
  usual?: number;
  progress?: [done: number, total: number];
  degree?: number;
  fate?: string;
  folded?: [name: string, line: string, face: Face][];
}

export type Faces = Record<string, Face>;

export interface Scene {
  svg: string;
  names: string[];
  width: number;
  height: number;
}

export interface Area {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Details {
  name: string;
  why: string[];
  error: string;
  wanted: string[];
  accepts: boolean;
  rejected: boolean;
  lines: string[][];
  inputs: string[][];
  outputs: string[][];
  past: [start: number, outcome: string, took: string, place: string][];
  history: History;
}

export interface PastResult {
  run: number;
  cells: (string | number)[];
  made: number;
  took: string;
  changed: string;
  gone: string;
  pinned: boolean;
  current: boolean;
}

export interface History {
  /** Of each row's cells. The first are settings, and the rest outputs. */
  labels: string[];
  settings: number;
  rows: PastResult[];
}

export interface Comparison {
  node: string;
  runs: number[];
  sections: [title: string, lines: string[]][];
  shown: ({ image?: string; text?: string }[] | null)[];
}

export interface Timeline {
  rows: [name: string, node: string, start: number, seconds: number, outcome: string, label: string][];
  omitted: number;
  seconds: number;
  critical: string[];
  facts: [string, string][];
}

export interface Step {
  say: string;
  faces: Faces;
  ready?: string[];
  running?: string[];
  clock?: string;
}

export interface Lesson {
  topic: string;
  steps: Step[];
  faces: Faces;
  refused: boolean;
}

export interface Speedup {
  times: [seconds: number, label: string][];
  floor: [seconds: number, label: string];
  critical: string[];
  untimed: number;
}

interface ViewState {
  scene: Scene;
  icons: Record<string, string>;
  still_id: string;
  kernel: string;
}

export interface GraphState extends ViewState {
  status: { faces: Faces; clock: number };
  summary: { outlook: string; imports: number; folded: number; fates: string; cycle: string[] };
  code: Record<string, string>;
  timeline: Timeline | Record<string, undefined>;
  details: Details | Record<string, undefined>;
  problem: string;
  selected: string;
  show_imports: boolean;
  unfolded: boolean;
  inside: string[];
}

export interface StepsState extends ViewState {
  /** A Lesson, as JSON. */
  lesson: string;
  speedup: Speedup;
  topic: string;
  workers: number;
  changed: string;
  unchanged: string[];
}
