// The roofline, and the curves of occupancy.

import { Chart, type ChartDataset, Legend, LinearScale, LineElement, LogarithmicScale, PointElement, type PointStyle, ScatterController, Tooltip } from "chart.js";
import { at, type Curves, data, type Roofline } from "./data";
import { element, section } from "./dom";
import { percent, short, whole } from "./format";
import { colour, themed } from "./theme";

Chart.register(ScatterController, LineElement, PointElement, LinearScale, LogarithmicScale, Legend, Tooltip);

/** It takes its colours from the theme of the moment. */
type Series = () => ChartDataset<"scatter">;

interface Axis {
  title: string;
  min: number;
  max: number;
  isLogarithmic?: boolean;
}

const drawn = new Map<HTMLCanvasElement, Chart>();

export function dropCharts(): void {
  for (const chart of drawn.values()) chart.destroy();
  drawn.clear();
}

function chart(description: string, datasets: Series[], x: Axis, y: Axis): HTMLElement {
  const canvas = element("canvas", { role: "img", "aria-label": description });
  const box = element("div", { class: "chart" }, canvas);
  const isPower = (value: number): boolean => Math.abs(Math.log10(value) - Math.round(Math.log10(value))) < 1e-9;
  const scale = ({ title, min, max, isLogarithmic }: Axis): object => ({
    type: isLogarithmic ? "logarithmic" : "linear",
    min,
    max,
    title: { display: true, text: title },
    ticks: { maxRotation: 0, autoSkip: !isLogarithmic, callback: (value: number) => (isLogarithmic && !isPower(value) ? null : short(value)) },
  });
  const legend = { position: "bottom" as const, labels: { usePointStyle: true, filter: (item: { text: string }) => Boolean(item.text) } };
  themed(() => {
    drawn.get(canvas)?.destroy();
    Object.assign(Chart.defaults, { color: colour("text"), borderColor: colour("rule") });
    const options = { animation: false as const, maintainAspectRatio: false, scales: { x: scale(x), y: scale(y) }, plugins: { legend } };
    drawn.set(canvas, new Chart(canvas, { type: "scatter", data: { datasets: datasets.map((series) => series()) }, options }));
  });
  return box;
}

const points = (pairs: [number, number][]): { x: number; y: number }[] => pairs.map(([x, y]) => ({ x, y }));

function line(label: string, pairs: [number, number][], hue: string, dash: number[] = []): Series {
  return () => ({ label, data: points(pairs), showLine: true, pointRadius: 0, pointStyle: "line", borderWidth: 2, borderDash: dash, borderColor: colour(hue) });
}

function marker(label: string, pair: [number, number], hue: string, pointStyle: PointStyle): Series {
  return () => ({ label, data: points([pair]), pointRadius: 7, pointHoverRadius: 9, pointStyle, backgroundColor: colour(hue), borderColor: colour("text"), clip: false, order: -1 });
}

export function roofline({ work, unit, rate, peak, levels }: Roofline): HTMLElement {
  const power = (value: number, round: (value: number) => number): number => 10 ** round(Math.log10(value));
  const places = levels.flatMap(({ bandwidth, intensity }) => [peak / bandwidth, intensity ?? peak / bandwidth]);
  const [left, right] = [power(Math.min(...places) / 2, Math.floor), power(2 * Math.max(...places), Math.ceil)];
  const looks: [string, number[], PointStyle][] = [["orange", [], "circle"], ["blue", [8, 4], "rect"], ["green", [2, 3], "triangle"]];
  const series = levels.flatMap(({ name, bandwidth, intensity }, index) => {
    const [hue, dash, shape] = at(looks, index);
    const roof = line(`${name} roof: ${whole(bandwidth)} GB/s`, [[left, left * bandwidth], [peak / bandwidth, peak], [right, peak]], hue, dash);
    return intensity === null ? [roof] : [roof, marker(`This launch, by ${name} bytes`, [intensity, rate], hue, shape)];
  });
  const limits = levels.flatMap(({ name, bandwidth, intensity }) => (intensity === null ? [] : [{ name, limit: intensity * bandwidth }]));
  const lowest = limits.sort((a, b) => a.limit - b.limit)[0];
  const roof = lowest && lowest.limit < peak ? `Its lowest roof is ${lowest.name}'s bandwidth, which allows ${short(lowest.limit)}.` : "Its lowest roof is the peak itself.";
  const verdict = `This launch does ${short(rate)} ${unit} of ${work}: ${percent(rate / peak)} of the peak of ${whole(peak)}. ${roof}`;
  const x = { title: "Arithmetic intensity, operations per byte", min: left, max: right, isLogarithmic: true };
  const y = { title: unit, min: power(Math.min(rate || peak, peak / 10) / 2, Math.floor), max: 2 * Math.max(peak, rate), isLogarithmic: true };
  const about = "A kernel near a sloped roof is memory-bound: reuse data to move it right. One near the flat roof is compute-bound. One far below both is latency-bound.";
  return section("roofline", "Roofline", about, element("p", {}, verdict), chart(verdict, series, x, y));
}

export function occupancy({ limiter, curves }: Curves): HTMLElement {
  const inPercent = ([x, share]: [number, number]): [number, number] => [x, 100 * share];
  const charts = curves.map(({ title, is_limiter: isLimiter, own, points: all }) => {
    const label = `This launch: ${short(own[0])}, ${percent(own[1])}`;
    const series = [line("", all.map(inPercent), "blue"), marker(label, inPercent(own), "orange", "circle")];
    const picture = chart(`${title}. ${label}`, series, { title, min: 0, max: Math.max(own[0], ...all.map(([x]) => x)) }, { title: "Occupancy, %", min: 0, max: 100 });
    return element("div", { class: isLimiter ? "limiter" : "" }, element("h3", {}, title, isLimiter && ": the limiter"), picture);
  });
  const { sm, warp } = data.gpu.nouns;
  const about = `Theoretical occupancy is the share of each ${sm}'s ${warp} slots that the kernel can fill. Each chart varies one resource. More ${warp}s hide more latency.`;
  return section("occupancy", "Occupancy", about, element("p", {}, limiter), element("div", { class: "charts" }, ...charts));
}
