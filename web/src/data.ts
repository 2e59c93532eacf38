// What the command puts in the page. crates/explain/src/page writes it.

export interface Data {
  command: string;
  gpu: Gpu;
  /** Findings, failures and notes. */
  messages: string[];
  /** What was left out to keep the page small. */
  omitted: string[];
  kernels: Kernel[];
  launches: Launch[];
  /** The labels of bottlenecks. */
  labels: string[];
  summaries: Summary[];
  curves: Curves[];
  details: Detail[];
  frames: Frame[];
}

/** A render pass. Its pictures are PNG files in base64, and may be smaller than `size`. */
export interface Frame {
  number: number;
  size: [number, number];
  draws: number;
  picture: string;
  /** Red and green are the high and the low byte of a share of `most_cycles`. Blue is how often the pixel was shaded. */
  costs: string;
  most_cycles: number;
  cycles: number;
}

export interface Gpu {
  product: string;
  validation: string;
  sms: number;
  banks: number;
  sector_bytes: number;
  line_bytes: number;
  nouns: Record<"sm" | "block" | "warp" | "shared" | "sector" | "wavefront", string>;
}

export interface Kernel {
  name: string;
  short_name: string;
  launches: number;
  duration_ns: number;
  /** Of a library call: what it achieves. */
  modelled: string | null;
}

/** `kernel`, `label` and `summary` are indices. */
export type Launch = [number: number, kernel: number, stream: number, startNs: number, durationNs: number, label: number, summary: number | null];

export interface Location {
  file: string;
  line: number;
}

export interface Summary {
  shape: string;
  bottlenecks: { label: string; share: number; text: string; advice: string; location: Location | null }[];
  measures: { label: string; share: number | null; text: string }[];
  roofline: Roofline;
  /** From the nearest cache to DRAM. */
  levels: Level[];
  /** Shared memory, the constant cache and host memory, where they are used. */
  sides: Level[];
  curves: number;
}

/** Rates are per nanosecond. */
export interface Roofline {
  work: string;
  unit: string;
  rate: number;
  peak: number;
  levels: { name: string; bandwidth: number; intensity: number | null }[];
}

export interface Level {
  name: string;
  /** Labels the arrow that leads to it. */
  traffic: string[];
  facts: string[];
  busy: number | null;
}

export interface Curves {
  /** What limits the launch's occupancy, in words. */
  limiter: string;
  curves: Curve[];
}

export interface Curve {
  title: string;
  /** Whether it is what limits the launch's occupancy. */
  is_limiter: boolean;
  own: [number, number];
  points: [number, number][];
}

export interface Detail {
  launch: number;
  cycles: number;
  lanes: number;
  is_machine_code: boolean;
  language: string;
  instructions: Instruction[];
  /** For each bottleneck, the id of the instruction that is most to blame. */
  blamed: (number | null)[];
  /** A machine instruction: the id of the one that it comes from, or null in the prologue, and its place among that one's. */
  ops: [instruction: number | null, step: number, steps: number][];
  files: { path: string; lines: [number, string][] }[];
  blocks: [number: number, sm: number, start: number, end: number][];
  warps: Warp[];
  /** What it leaves out, by section. */
  omitted: Partial<Record<"source" | "blocks" | "warps", string>>;
}

export interface Instruction {
  id: number;
  text: string;
  line: number;
  /** An index into the files, and a line. */
  at: [number, number] | null;
  issued: number;
  lanes: number;
  stalls: Record<string, number>;
  accesses?: { space: string; action: string; bytes: number; requests: number; transactions: number; ideal_transactions: number }[];
  addresses?: (number | null)[];
  transactions?: number;
}

export interface Warp {
  block: number;
  warp: number;
  sub_core: number;
  slot: number;
  start: number;
  /** In hexadecimal. */
  masks: string[];
  /** Five numbers each: the gap before it, its cycles, its state, its op and its mask. */
  phases: number[];
}

export const data: Data = JSON.parse(document.getElementById("data")?.textContent ?? "null");

export function at<T>(list: readonly T[], index: number): T {
  const item = list[index];
  if (item === undefined) throw new Error(`the report has no item ${index}`);
  return item;
}

export const summaryOf = (launch: Launch): Summary | undefined => (launch[6] === null ? undefined : at(data.summaries, launch[6]));
