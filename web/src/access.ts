// One request's lanes, on the sectors or the banks that they use.

import { at, data, type Detail, type Instruction } from "./data";
import { element, fill, section } from "./dom";
import { counted, fileName, percent, whole } from "./format";
import { amend } from "./place";

const WORD_BYTES = 4;

export interface AccessView {
  section: HTMLElement;
  /** Shows the most wasteful access of the first group that has one. */
  offer(...groups: Instruction[][]): void;
}

/** The lanes on each unit of memory, in the order of addresses. */
function byUnit(instruction: Instruction, bytes: number, unit: number): Map<number, number[]> {
  const units = new Map<number, number[]>();
  instruction.addresses?.forEach((address, lane) => {
    if (address === null) return;
    for (let index = Math.floor(address / unit); index * unit < address + bytes; index++) units.set(index, [...(units.get(index) ?? []), lane]);
  });
  return new Map([...units].sort((a, b) => a[0] - b[0]));
}

/** As "0–7, 12". */
function laneList(lanes: number[]): string {
  const ends = lanes.map((lane, index) => (lanes[index - 1] !== lane - 1 ? `, ${lane}` : lanes[index + 1] !== lane + 1 ? `–${lane}` : ""));
  return ends.join("").slice(2);
}

function grid(headings: string[], rows: [string, (number[] | undefined)[]][]): HTMLElement {
  const cell = (lanes: number[] | undefined): HTMLElement => element("td", lanes ? { class: "used", title: `lanes ${laneList(lanes)}` } : {}, lanes && laneList(lanes));
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map(([label, cells]) => element("tr", {}, element("th", { scope: "row" }, label), ...cells.map(cell)));
  return element("table", { class: "units" }, element("thead", {}, head), element("tbody", {}, ...body));
}

function banks(instruction: Instruction, bytes: number): Node[] {
  const stacks: number[][][] = Array.from({ length: data.gpu.banks }, () => []);
  for (const [word, lanes] of byUnit(instruction, bytes, WORD_BYTES)) at(stacks, word % data.gpu.banks).push(lanes);
  const depth = Math.max(...stacks.map((stack) => stack.length));
  const rows = Array.from({ length: depth }, (_, turn): [string, (number[] | undefined)[]] => [String(turn + 1), stacks.map((stack) => stack[turn])]);
  const text = `This request takes ${counted(instruction.transactions ?? depth, data.gpu.nouns.wavefront)}. A bank serves one word at a time, so lanes in the same column conflict. Lanes in the same cell use the same word, which is broadcast.`;
  const table = grid(["Bank", ...stacks.map((_, bank) => String(bank))], rows);
  table.classList.add("banks");
  return [element("p", {}, text), table];
}

function sectors(instruction: Instruction, bytes: number): Node[] {
  const { sector_bytes: size, line_bytes: lineBytes, nouns } = data.gpu;
  const [units, perRow] = [byUnit(instruction, bytes, size), Math.max(4, lineBytes / size)];
  const starts = new Set([...units.keys()].map((unit) => unit - (unit % perRow)));
  const places = Array.from({ length: perRow }, (_, place) => place);
  const rows = [...starts].map((start): [string, (number[] | undefined)[]] => [`byte ${whole(start * size)}`, places.map((place) => units.get(start + place))]);
  const used = byUnit(instruction, bytes, 1).size;
  const text = `Memory moves in ${nouns.sector}s of ${size} bytes. This request moves ${units.size} of them, and its lanes use ${whole(used)} of those ${whole(units.size * size)} bytes: ${percent(used / units.size / size)}.`;
  const columns = element("div", { class: "columns" });
  for (let first = 0; first < rows.length; first += 8) columns.append(grid(["From", ...places.map((place) => `+${place * size}`)], rows.slice(first, first + 8)));
  return [element("p", {}, text), columns];
}

export function accessView(detail: Detail): AccessView | undefined {
  const accesses = detail.instructions.filter((instruction) => instruction.addresses && instruction.accesses?.some(({ space }) => space === "global" || space === "shared"));
  if (accesses.length === 0) return undefined;
  const name = ({ at: place, text }: Instruction): string => (place ? `${fileName(at(detail.files, place[0]).path)}:${place[1]}  ${text}` : text);
  const choice = element("select", {}, ...accesses.map((instruction) => element("option", {}, name(instruction))));
  const picture = element("div", { class: "picture" });
  const draw = (): void => {
    const instruction = at(accesses, choice.selectedIndex);
    const { space, bytes } = at(instruction.accesses ?? [], 0);
    fill(picture, ...(space === "shared" ? banks : sectors)(instruction, bytes));
  };
  const waste = ({ accesses: counts }: Instruction): number => (counts?.[0] ? 1.01 * counts[0].transactions - counts[0].ideal_transactions : 0);
  const offer = (...groups: Instruction[][]): void => {
    const candidates = [...groups, accesses].map((group) => group.filter((instruction) => accesses.includes(instruction)));
    const [worst] = candidates.flatMap((group) => group.sort((a, b) => waste(b) - waste(a)));
    choice.selectedIndex = worst ? accesses.indexOf(worst) : 0;
    draw();
  };
  choice.addEventListener("change", () => {
    amend({ access: at(accesses, choice.selectedIndex).id }, "same");
    draw();
  });
  const about = `How one ${data.gpu.nouns.warp}'s lanes map onto ${data.gpu.nouns.sector}s or banks, in the instruction's worst request. The numbers in the cells are lanes.`;
  return { section: section("access", "Access pattern", about, element("label", { class: "controls" }, "Instruction ", choice), picture), offer };
}
