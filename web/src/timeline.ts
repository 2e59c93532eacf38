// Rows of intervals over cycles, with zoom, panning and a cursor, by pointer and by keyboard.

import { at } from "./data";
import { button, type Child, element, fill } from "./dom";
import { whole } from "./format";
import { amend, place, type Step } from "./place";
import { colour, themed } from "./theme";

const MARGIN = 120;
const AXIS = 24;
const LEAST_CYCLES = 16;
/** A pointer that moves less than this while it is down clicks, and does not drag. */
const CLICK_PIXELS = 4;

export interface Interval {
  start: number;
  /** The cycle after its last. */
  end: number;
}

export interface Row<T extends Interval> {
  /** Empty if it belongs with the row before. */
  label: string;
  /** In order, and none overlaps another. */
  intervals: T[];
}

export interface Plan<T extends Interval> {
  name: string;
  /** The field of the address that has its held cycle. */
  field: "blocks" | "warps";
  rows: Row<T>[];
  rowHeight: number;
  range: [number, number];
  /** The range of cycles that is shown at first. */
  view: [number, number];
  paint(context: CanvasRenderingContext2D, interval: T, box: [x: number, y: number, width: number, height: number]): void;
  /** Intervals for which it is true are painted last, so that they show even where intervals share a pixel. */
  isOnTop?(interval: T): boolean;
  describe(interval: T): Child[];
}

export interface Timeline {
  picture: HTMLElement;
  /** Holds the cycle that the address names. */
  restore(): void;
}

/** The first interval that ends after a time. */
function search(intervals: Interval[], time: number): number {
  let [low, high] = [0, intervals.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (at(intervals, middle).end <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function timeline<T extends Interval>(plan: Plan<T>): Timeline {
  const { rows, rowHeight, range } = plan;
  const height = AXIS + rows.length * rowHeight;
  const keys = "Zoom with + and −, or Ctrl and the wheel. Drag to pan. A click or the arrow keys hold a cycle, and Esc releases it.";
  const canvas = element("canvas", { class: "timeline", tabindex: "0", role: "application", "aria-label": `${plan.name}. ${keys}` });
  const readout = element("div", { class: "readout", "aria-live": "polite" });
  /** Lies over the cursor's row, for the browser to scroll to. */
  const rowMarker = element("div", { class: "row-marker" });
  let [from, to] = plan.view;
  let cursor: [row: number, index: number] | undefined;
  let held: number | undefined;
  let dragged = 0;
  const width = (): number => canvas.clientWidth - MARGIN - 8;
  const xOf = (time: number): number => MARGIN + ((time - from) / (to - from)) * width();
  const timeAt = (x: number): number => from + ((x - MARGIN) / width()) * (to - from);
  const boxOf = ({ start, end }: T, row: number): [number, number, number, number] => {
    const left = Math.max(xOf(start), MARGIN);
    return [left, AXIS + row * rowHeight, Math.max(Math.min(xOf(end), MARGIN + width()) - left, 1), rowHeight];
  };

  function draw(): void {
    const context = canvas.getContext("2d");
    if (!context || width() <= 0) return;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
    canvas.dataset.view = `${Math.round(from)} ${Math.round(to)}`;
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: colour("text") });
    const [text, rule, rough] = [colour("text"), colour("rule"), ((to - from) * 110) / width()];
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(Math.max(rough, 1)))).find((size) => size >= rough) ?? 1;
    context.fillText("cycle", 4, AXIS / 2);
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      context.fillStyle = text;
      context.fillText(whole(time), xOf(time) + 3, AXIS / 2);
      context.fillStyle = rule;
      context.fillRect(xOf(time), 4, 1, height);
    }
    let labelled = -Infinity;
    rows.forEach(({ label, intervals }, row) => {
      if (label && (row - labelled) * rowHeight >= 12) {
        context.fillStyle = text;
        context.fillText(label, 4, AXIS + row * rowHeight + Math.max(rowHeight / 2, 5), MARGIN - 8);
        labelled = row;
      }
      const visible = intervals.slice(search(intervals, from), search(intervals, to) + 1).filter(({ start }) => start < to);
      for (const layer of [false, true]) {
        for (const interval of visible) if ((plan.isOnTop?.(interval) ?? false) === layer) plan.paint(context, interval, boxOf(interval, row));
      }
    });
    context.fillStyle = colour("red");
    if (held !== undefined && held >= from && held < to) context.fillRect(xOf(held + 0.5) - 0.5, AXIS - 6, 1, height);
    const chosen = cursor && rows[cursor[0]]?.intervals[cursor[1]];
    if (!cursor || !chosen || chosen.end <= from || chosen.start >= to) return;
    const [x, y, across, down] = boxOf(chosen, cursor[0]);
    Object.assign(context, { strokeStyle: text, lineWidth: 2 });
    context.strokeRect(x - 2, y - 1, across + 4, down + 2);
  }

  function look(start: number, length: number): void {
    const span = Math.min(Math.max(length, LEAST_CYCLES), range[1] - range[0]);
    from = Math.max(range[0], Math.min(start, range[1] - span));
    to = from + span;
    draw();
  }

  /** The held cycle keeps its place in the picture. */
  function zoom(factor: number, around = (from + to) / 2): void {
    bringHeldIntoView();
    const centre = held === undefined ? around : held + 0.5;
    const span = Math.max((to - from) * factor, LEAST_CYCLES);
    look(centre - ((centre - from) * span) / (to - from), span);
  }

  function bringHeldIntoView(): void {
    look(held !== undefined && (held < from || held + 1 > to) ? held - (to - from) / 2 : from, to - from);
  }

  /** Puts the cursor on the row's interval at that time, or the nearest after it. */
  function point(row: number, time: number): void {
    const intervals = rows[row]?.intervals ?? [];
    const index = Math.min(search(intervals, time), intervals.length - 1);
    const interval = intervals[index];
    cursor = interval && [row, index];
    const hold = held !== undefined && element("span", { class: "held" }, `Cycle ${whole(held)} is held. `, button("Release", () => holdAt(undefined, "same")));
    const isIdle = interval && held !== undefined && (held < interval.start || held >= interval.end);
    const hint = "Point at the picture, or give it the focus and use the arrow keys.";
    fill(readout, hold, isIdle && "This row is idle then. Nearest: ", ...(interval ? plan.describe(interval) : [hint]));
    bringHeldIntoView();
  }

  function restore(): void {
    const [row = -1, cycle = NaN] = String(place[plan.field]).split("-").map(Number);
    held = rows[row] && cycle >= range[0] && cycle < range[1] ? Math.floor(cycle) : undefined;
    point(held === undefined ? -1 : row, cycle);
  }

  function holdAt(target: [row: number, cycle: number] | undefined, step: Step): void {
    amend({ [plan.field]: target?.join("-") }, step);
    restore();
  }

  function moveCursor(row: number, cycle: number | undefined): void {
    if (!rows[row] || cycle === undefined) return;
    holdAt([row, cycle], "same");
    Object.assign(rowMarker.style, { top: `${AXIS + row * rowHeight}px`, height: `${rowHeight}px`, scrollMarginTop: `${readout.offsetHeight + AXIS}px` });
    rowMarker.scrollIntoView({ block: "nearest" });
  }

  canvas.addEventListener("keydown", (event) => {
    const [row, index] = cursor ?? [0, search(at(rows, 0).intervals, from) - 1];
    const startOf = (other: number): number | undefined => rows[row]?.intervals[other]?.start;
    const time = held ?? Math.ceil(Math.max(startOf(index) ?? from, from));
    const actions: Record<string, () => void> = {
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      ArrowLeft: () => moveCursor(row, startOf(index - 1)),
      ArrowRight: () => moveCursor(row, startOf(index + 1)),
      ArrowUp: () => moveCursor(row - 1, time),
      ArrowDown: () => moveCursor(row + 1, time),
      PageUp: () => look(2 * from - to, to - from),
      PageDown: () => look(to, to - from),
      Escape: () => holdAt(undefined, "same"),
    };
    if (actions[event.key] && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      actions[event.key]?.();
    }
  });
  const under = ({ offsetX, offsetY }: MouseEvent): [row: number, cycle: number] => [Math.floor((offsetY - AXIS) / rowHeight), Math.floor(timeAt(offsetX))];
  canvas.addEventListener("pointerdown", () => (dragged = 0));
  canvas.addEventListener("pointermove", (event) => {
    const [row, time] = under(event);
    const intervals = rows[row]?.intervals ?? [];
    if (event.buttons) {
      dragged += Math.abs(event.movementX);
      look(from - (event.movementX / width()) * (to - from), to - from);
    } else if (held === undefined && event.offsetX >= MARGIN && (intervals[search(intervals, time)]?.start ?? Infinity) <= time) point(row, time);
  });
  canvas.addEventListener("click", (event) => dragged < CLICK_PIXELS && event.offsetX >= MARGIN && rows[under(event)[0]] && holdAt(under(event), "new"));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
  }, { passive: false });
  canvas.style.height = `${height}px`;
  new ResizeObserver(draw).observe(canvas);
  themed(draw);
  const controls = [button("Zoom in", () => zoom(0.5)), button("Zoom out", () => zoom(2)), button("Whole", () => look(range[0], Infinity))];
  const bar = element("p", { class: "controls" }, ...controls, keys);
  return { picture: element("div", {}, bar, readout, element("div", { class: "canvas" }, canvas, rowMarker)), restore };
}
