// Blocks on SMs, and one SM's warps.

import { at, data, type Detail, type Warp } from "./data";
import { type Child, element, fill, notice, section } from "./dom";
import { capitalised, counted, fileName, whole } from "./format";
import { colour, themed } from "./theme";
import { type Interval, type Row, timeline } from "./timeline";

const { nouns } = data.gpu;

export interface TimelineView {
  section: HTMLElement;
  restore(): void;
}

const cycles = ({ start, end }: Interval): string => (end - start === 1 ? `cycle ${whole(start)}` : `cycles ${whole(start)} to ${whole(end - 1)} (${whole(end - start)} in all)`);

export function blocks(detail: Detail): TimelineView {
  type Block = Interval & { number: number; sm: number };
  const slots: Block[][][] = [];
  for (const [number, sm, start, end] of detail.blocks.toSorted((a, b) => a[2] - b[2])) {
    const own = (slots[sm] ??= []);
    const free = own.find((slot) => at(slot, slot.length - 1).end <= start) ?? at(own, own.push([]) - 1);
    free.push({ number, sm, start, end });
  }
  const rows = slots.flatMap((own, sm) => own.map((intervals, slot) => ({ label: slot === 0 ? `${capitalised(nouns.sm)} ${sm}` : "", intervals })));
  const drawn =
    rows.length > 0 &&
    timeline<Block>({
      name: `${nouns.block}s over time`,
      field: "blocks",
      rows,
      rowHeight: Math.max(1, Math.min(18, Math.floor(560 / rows.length))),
      range: [0, detail.cycles],
      view: [0, detail.cycles],
      paint(context, { number, sm }, [x, y, width, height]) {
        context.fillStyle = colour(sm % 2 ? "sky" : "blue");
        context.fillRect(x, y, width > 3 ? width - 1 : width, height > 3 ? height - 1 : height);
        context.fillStyle = colour("ground");
        if (height >= 12 && width > 40) context.fillText(String(number), x + 3, y + height / 2);
      },
      describe: (block) => [`${capitalised(nouns.block)} ${whole(block.number)} on ${nouns.sm} ${block.sm}: ${cycles(block)}.`],
    });
  const about =
    `Each bar is one ${nouns.block}, and each ${nouns.sm} has a row for each resident ${nouns.block}. The gap at the start is launch overhead. ` +
    `A ragged end (the tail effect) or too few rows leave the GPU idle. It has ${counted(data.gpu.sms, nouns.sm)}.`;
  const view = section("blocks", `${capitalised(nouns.block)}s over time`, about, notice(detail.omitted.blocks), drawn && drawn.picture);
  return { section: view, restore: () => drawn && drawn.restore() };
}

interface Look {
  name: string;
  hue: string;
  /** The bar's share of the row's height, and its hatching, so that colour is not the only sign. */
  height: number;
  hatch?: string;
}

const LOOKS = {
  issue: { name: "issuing", hue: "text", height: 1 },
  far: { name: "global memory", hue: "orange", height: 0.5, hatch: "M0 6L6 0" },
  near: { name: `${nouns.shared}, shuffle or special function`, hue: "purple", height: 0.5, hatch: "M0 0L6 6" },
  scalar: { name: "scalar load", hue: "olive", height: 0.5, hatch: "M3 0V6" },
  result: { name: "arithmetic result", hue: "green", height: 0.5 },
  busy: { name: "busy pipe or queue", hue: "red", height: 0.5, hatch: "M2 3H4" },
  barrier: { name: "barrier or fence", hue: "sky", height: 0.5, hatch: "M0 3H6" },
  turn: { name: "ready, not selected", hue: "blue", height: 0.3 },
  other: { name: "branch, fetch or other", hue: "dim", height: 0.12 },
} satisfies Record<string, Look>;

/** By a phase's state: issuing, then the stalls in the report's order, and last the wait for one of AMD's scalar loads. */
const STATES: [Look, string][] = [
  [LOOKS.issue, "issues"],
  [LOOKS.far, "waits for global or local memory, for"],
  [LOOKS.near, "waits for the result of"],
  [LOOKS.result, "waits for the arithmetic of"],
  [LOOKS.busy, "waits for a busy pipe, to issue"],
  [LOOKS.busy, "waits for room in the load/store queue, to issue"],
  [LOOKS.busy, "waits for room in the queue to memory, to issue"],
  [LOOKS.barrier, "waits at the barrier"],
  [LOOKS.barrier, "waits for the fence"],
  [LOOKS.other, "waits for the branch"],
  [LOOKS.other, "waits for the fetch of"],
  [LOOKS.other, "waits for a constant, to issue"],
  [LOOKS.other, "sleeps at"],
  [LOOKS.turn, "is ready, while another issues, for"],
  [LOOKS.other, "waits for printf or malloc at"],
  [LOOKS.scalar, "waits for the scalar load"],
];

type Phase = Interval & { warp: Warp; state: number; op: number; mask: bigint };

function phasesOf(warp: Warp): Phase[] {
  const [phases, masks] = [[] as Phase[], warp.masks.map((mask) => BigInt(`0x${mask}`))];
  for (let index = 0, end = warp.start; index < warp.phases.length; index += 5) {
    const field = (place: number): number => at(warp.phases, index + place);
    const start = end + field(0);
    end = start + field(1);
    phases.push({ start, end, warp, state: field(2), op: field(3), mask: at(masks, field(4)) });
  }
  return phases;
}

function tile({ hue, hatch }: Look): HTMLCanvasElement {
  const canvas = element("canvas", { width: "6", height: "6" });
  const context = canvas.getContext("2d");
  if (!context) return canvas;
  Object.assign(context, { fillStyle: colour(hue), strokeStyle: colour("ground") });
  context.fillRect(0, 0, 6, 6);
  if (hatch) context.stroke(new Path2D(hatch));
  return canvas;
}

export function warps(detail: Detail): TimelineView {
  const seats = new Map<number, Row<Phase>>();
  for (const warp of detail.warps.toSorted((a, b) => a.sub_core - b.sub_core || a.slot - b.slot || a.start - b.start)) {
    const row = seats.get(warp.sub_core * 256 + warp.slot) ?? { label: `scheduler ${warp.sub_core} slot ${warp.slot}`, intervals: [] };
    row.intervals = row.intervals.concat(phasesOf(warp));
    seats.set(warp.sub_core * 256 + warp.slot, row);
  }
  const rows = [...seats.values()].filter(({ intervals }) => intervals.length > 0);
  const start = Math.min(...rows.map(({ intervals }) => at(intervals, 0).start));
  const end = Math.max(...rows.map(({ intervals }) => at(intervals, intervals.length - 1).end));
  const byId = new Map(detail.instructions.map((instruction) => [instruction.id, instruction]));
  const used = new Set(rows.flatMap(({ intervals }) => [...new Set(intervals.map(({ state }) => at(STATES, state)[0]))]));
  const [key, patterns] = [element("ul", { class: "key" }), new Map<Look, CanvasPattern | null | undefined>()];
  themed(() => {
    const entry = (look: Look): HTMLElement => {
      const [canvas, swatch] = [tile(look), element("span", { class: "swatch" })];
      patterns.set(look, canvas.getContext("2d")?.createPattern(canvas, "repeat"));
      Object.assign(swatch.style, { height: `${18 * look.height}px`, width: look === LOOKS.issue ? "4px" : "24px", background: `url(${canvas.toDataURL()})` });
      return element("li", {}, swatch, look.name);
    };
    fill(key, ...Object.values(LOOKS).filter((look) => used.has(look)).map(entry));
  });
  const lanes = Array.from({ length: detail.lanes }, (_, lane) => BigInt(lane));
  const allLanes = (1n << BigInt(detail.lanes)) - 1n;

  /** One line of PTX may become several machine instructions, and a kernel starts with some that no line asks for. */
  function nameOf(op: number): Child[] {
    const [id, step, steps] = at(detail.ops, op);
    if (id === null) return [`instruction ${step} of the ${steps} in the kernel's prologue`];
    const instruction = byId.get(id);
    const line = instruction?.at ? ` (${fileName(at(detail.files, instruction.at[0]).path)}:${instruction.at[1]})` : "";
    return [steps > 1 && `machine instruction ${step} of ${steps} for `, element("code", {}, instruction?.text ?? "an instruction"), line];
  }

  function describe(phase: Phase): Child[] {
    const { warp, state, op, mask } = phase;
    const active = lanes.filter((lane) => (mask >> lane) & 1n).length;
    const picture = element("span", { class: "mask", "aria-hidden": "true" }, lanes.map((lane) => ((mask >> lane) & 1n ? "■" : "·")).join(""));
    const who = `${capitalised(cycles(phase))}: ${nouns.warp} ${warp.warp} of ${nouns.block} ${whole(warp.block)} ${at(STATES, state)[1]} `;
    return [who, ...nameOf(op), element("br"), `${active} of ${detail.lanes} lanes active `, picture];
  }

  const drawn =
    rows.length > 0 &&
    timeline<Phase>({
      name: `${nouns.warp}s over time`,
      field: "warps",
      rows,
      rowHeight: rows.length > 32 ? 12 : rows.length > 16 ? 18 : 34,
      range: [start, end],
      view: [start, Math.min(end, start + 1500)],
      isOnTop: ({ state }) => state === 0,
      paint(context, { state, mask }, [x, y, width, height]) {
        const [look] = at(STATES, state);
        const tall = Math.max(1, (height - 2) * look.height);
        const isPartial = state === 0 && mask !== allLanes;
        context.fillStyle = isPartial ? colour("rule") : (patterns.get(look) ?? "");
        context.fillRect(x, y + (height - tall) / 2, width > 4 && state === 0 ? width - 1 : width, tall);
        context.fillStyle = patterns.get(look) ?? "";
        if (isPartial) for (const lane of lanes) if ((mask >> lane) & 1n) context.fillRect(x, y + 1 + (tall * Number(lane)) / detail.lanes, width > 4 ? width - 1 : width, tall / detail.lanes);
      },
      describe,
    });
  const about =
    `Each row is a ${nouns.warp} of ${nouns.sm} 0. A tall mark is an instruction issuing, filled from the top for the lanes that are active, and a bar is a stall. ` +
    `Latency is hidden when one row issues while the others of its scheduler wait.`;
  const view = section("warps", `${capitalised(nouns.warp)}s, cycle by cycle`, about, notice(detail.omitted.warps), drawn && key, drawn && drawn.picture);
  return { section: view, restore: () => drawn && drawn.restore() };
}
