// Rows of intervals over cycles, with zoom, panning and a cursor, by pointer and by keyboard.

import { at } from "./data";
import { button, type Child, colour, element, fill } from "./dom";
import { whole } from "./format";

const MARGIN = 120;
const AXIS = 24;
const LEAST_CYCLES = 16;

export interface Interval {
  start: number;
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

export function timeline<T extends Interval>(plan: Plan<T>): HTMLElement {
  const { rows, rowHeight, range } = plan;
  const height = AXIS + rows.length * rowHeight;
  const keys = "+ and − zoom, the arrows move the cursor, and dragging pans";
  const canvas = element("canvas", { class: "timeline", tabindex: "0", role: "application", "aria-label": `${plan.name}: ${keys}` });
  const readout = element("div", { class: "readout", "aria-live": "polite" }, "Point at the picture, or give it the focus and use the arrow keys.");
  let [from, to] = plan.view;
  let cursor: [row: number, index: number] | undefined;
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

  function zoom(factor: number, around?: number): void {
    const chosen = cursor && rows[cursor[0]]?.intervals[cursor[1]]?.start;
    const centre = around ?? (chosen !== undefined && chosen >= from && chosen < to ? chosen : (from + to) / 2);
    const span = Math.max((to - from) * factor, LEAST_CYCLES);
    look(centre - ((centre - from) * span) / (to - from), span);
  }

  function point(row: number, index: number): void {
    const interval = rows[row]?.intervals[index];
    if (!interval) return;
    cursor = [row, index];
    fill(readout, ...plan.describe(interval));
    look(interval.end <= from || interval.start >= to ? interval.start - (to - from) / 2 : from, to - from);
  }

  const pointAt = (row: number, time: number): void => point(row, Math.min(search(rows[row]?.intervals ?? [], time), (rows[row]?.intervals.length ?? 0) - 1));
  canvas.addEventListener("keydown", (event) => {
    const [row, index] = cursor ?? [0, -1];
    const time = Math.max(rows[row]?.intervals[index]?.start ?? from, from);
    const actions: Record<string, () => void> = {
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      ArrowLeft: () => point(row, index - 1),
      ArrowRight: () => point(row, index + 1),
      ArrowUp: () => pointAt(row - 1, time),
      ArrowDown: () => pointAt(row + 1, time),
      PageUp: () => look(2 * from - to, to - from),
      PageDown: () => look(to, to - from),
    };
    if (actions[event.key] && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      actions[event.key]?.();
    }
  });
  canvas.addEventListener("pointermove", (event) => {
    const [row, time] = [Math.floor((event.offsetY - AXIS) / rowHeight), timeAt(event.offsetX)];
    const intervals = rows[row]?.intervals ?? [];
    if (event.buttons) look(from - (event.movementX / width()) * (to - from), to - from);
    else if (time >= from && (intervals[search(intervals, time)]?.start ?? Infinity) <= time) pointAt(row, time);
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
  }, { passive: false });
  canvas.style.height = `${height}px`;
  new ResizeObserver(draw).observe(canvas);
  const controls = [button("Zoom in", () => zoom(0.5)), button("Zoom out", () => zoom(2)), button("Whole", () => look(range[0], Infinity))];
  return element("div", {}, element("p", { class: "controls" }, ...controls, `Ctrl and the wheel, or ${keys}.`), readout, canvas);
}
