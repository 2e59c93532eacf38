// What a render pass drew, beside a map of what each pixel cost.

import { at, data, type Frame } from "./data";
import { element, fill, section } from "./dom";
import { counted, short, whole } from "./format";
import { amend, place } from "./place";

/** From no cost to the most. It is dark to light, so it reads without colour too. */
const RAMP = [[0, 0, 4], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]];
/** So that a few dear pixels do not leave the rest black, this share of the shaded ones sets the top of the scale. */
const SCALE_QUANTILE = 0.99;

const MAPS = {
  cycles: { label: "Cycles", of: (frame: Frame, [high = 0, low = 0]: Uint8ClampedArray): number => ((256 * high + low) / 65535) * frame.most_cycles },
  overdraw: { label: "Overdraw", of: (_: Frame, pixel: Uint8ClampedArray): number => pixel[2] ?? 0 },
};

function heat(share: number): number[] {
  const along = Math.min(share, 1) * (RAMP.length - 1);
  const first = Math.min(Math.floor(along), RAMP.length - 2);
  return at(RAMP, first).map((channel, index) => channel + (along - first) * (at(at(RAMP, first + 1), index) - channel));
}

const source = (png: string): string => `data:image/png;base64,${png}`;

async function pixelsOf(png: string): Promise<ImageData> {
  const image = element("img", { src: source(png) });
  await image.decode();
  const context = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  if (!context) throw new Error("there is no canvas");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
}

/** Gives the top of its scale. */
function paint(canvas: HTMLCanvasElement, { width, height }: ImageData, values: Float64Array): number {
  const shaded = values.filter((value) => value > 0).sort();
  const [top, map] = [shaded[Math.floor(SCALE_QUANTILE * shaded.length)] ?? 1, new ImageData(width, height)];
  values.forEach((value, index) => map.data.set([...heat(value / top), 255], 4 * index));
  Object.assign(canvas, { width, height });
  canvas.getContext("2d")?.putImageData(map, 0, 0);
  return top;
}

export function frameView(): { section: HTMLElement; restore(): void } {
  const describe = ({ number, size, draws, cycles }: Frame): string => `pass ${number}: ${size[0]} by ${size[1]}, ${counted(draws, "draw")}, ${counted(cycles, "cycle")}`;
  const passes = element("select", { "aria-label": "Render pass" }, ...data.frames.map((frame) => element("option", {}, describe(frame))));
  const maps = element("select", { "aria-label": "Map" }, ...Object.entries(MAPS).map(([value, { label }]) => element("option", { value }, label)));
  const [picture, canvas] = [element("img", { alt: "What the pass drew" }), element("canvas", { role: "img", "aria-label": "What each pixel cost" })];
  const [scale, readout] = [element("span"), element("span", { id: "pixel", "aria-live": "polite" })];
  const costliest = data.frames.reduce((best, frame, index) => (frame.cycles > at(data.frames, best).cycles ? index : best), 0);
  let shown = "";

  async function restore(): Promise<void> {
    const [index, map] = [data.frames[Number(place.frame)] ? Number(place.frame) : costliest, place.map === "overdraw" ? "overdraw" : "cycles"] as const;
    const [frame, wanted] = [at(data.frames, index), `${index} ${map}`];
    if (shown === wanted) return;
    [shown, passes.selectedIndex, maps.value, picture.src] = [wanted, index, map, source(frame.picture)];
    for (const view of [picture, canvas]) view.style.aspectRatio = frame.size.join(" / ");
    const costs = await pixelsOf(frame.costs);
    if (shown !== wanted) return;
    const pixel = (number: number): Uint8ClampedArray => costs.data.subarray(4 * number, 4 * number + 3);
    const top = paint(canvas, costs, Float64Array.from({ length: costs.width * costs.height }, (_, number) => MAPS[map].of(frame, pixel(number))));
    const ramp = element("span", { class: "bar" });
    ramp.style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour.join()})`).join()})`;
    fill(scale, "0", ramp, ` ${short(top)} or more`);
    fill(readout, "Point at a pixel for its figures.");
    picture.onpointermove = canvas.onpointermove = ({ offsetX, offsetY, currentTarget }): void => {
      const { clientWidth, clientHeight } = currentTarget as Element;
      const cell = (share: number, count: number): number => Math.max(0, Math.min(Math.floor(share * count), count - 1));
      const [across, down] = [offsetX / clientWidth, offsetY / clientHeight];
      const own = pixel(cell(down, costs.height) * costs.width + cell(across, costs.width));
      const where = `(${whole(cell(across, frame.size[0]))}, ${whole(cell(down, frame.size[1]))})`;
      fill(readout, `Pixel ${where}: ${short(MAPS.cycles.of(frame, own))} cycles, shaded ${counted(MAPS.overdraw.of(frame, own), "time")}.`);
    };
  }
  for (const control of [passes, maps]) {
    control.addEventListener("change", () => {
      amend({ frame: passes.selectedIndex, map: maps.value }, "new");
      void restore();
    });
  }
  const about =
    "What a render pass drew, and what each pixel cost. A pixel's cycles are its share of the fragment shaders' time on the whole GPU, " +
    "helper lanes included. Overdraw is how often it was shaded.";
  const controls = element("p", { class: "controls" }, passes, maps, scale, readout);
  return { section: section("frame", "Frame", about, controls, element("div", { class: "frame" }, picture, canvas)), restore: () => void restore() };
}
