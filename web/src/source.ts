// Source beside instructions, each shaded by the cycles that warps waited for it.

import { accessView } from "./access";
import { at, data, type Detail, type Instruction, type Location } from "./data";
import { element, figure, makeSelectable, markRows, notice, section, table } from "./dom";
import { capitalised, fileName, percent, short, sum } from "./format";
import { amend, place, type Place, type Step } from "./place";

export interface SourceView {
  source: HTMLElement;
  access: HTMLElement | undefined;
  /** Selects what the address names, or else what is most to blame. Call it once the element is in the document. */
  restore(): void;
  /** Goes to what a bottleneck blames. */
  reveal(rank: number, location: Location): void;
}

const stalled = (instructions: Instruction[]): number => sum(instructions.flatMap((instruction) => Object.values(instruction.stalls)));

/** The transactions of each request in some spaces, with the ideal if that is less. */
function perRequest(instructions: Instruction[], spaces: string[]): string {
  const accesses = instructions.flatMap((instruction) => instruction.accesses ?? []).filter((access) => spaces.includes(access.space));
  const [requests, actual, ideal] = (["requests", "transactions", "ideal_transactions"] as const).map((field) => sum(accesses.map((access) => access[field])));
  if (!requests || !actual || !ideal) return "";
  return short(actual / requests) + (actual > 1.05 * ideal ? ` (ideal ${short(ideal / requests)})` : "");
}

function greatestStall(instructions: Instruction[]): string {
  const cycles = new Map<string, number>();
  for (const [reason, more] of instructions.flatMap((instruction) => Object.entries(instruction.stalls))) cycles.set(reason, (cycles.get(reason) ?? 0) + more);
  return [...cycles].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
}

export function sourceView(detail: Detail): SourceView {
  const total = stalled(detail.instructions) || 1;
  const key = (line: [unknown, unknown] | null): string => String(line);
  const byLine = new Map<string, Instruction[]>();
  for (const instruction of detail.instructions) {
    const own = byLine.get(key(instruction.at)) ?? [];
    byLine.set(key(instruction.at), own);
    own.push(instruction);
  }
  const uses = (...spaces: string[]): boolean => perRequest(detail.instructions, spaces) !== "";
  const columns = [
    { heading: `#${capitalised(data.gpu.nouns.sector)}s`, spaces: ["global", "local"] },
    { heading: `#${capitalised(data.gpu.nouns.wavefront)}s`, spaces: ["shared"] },
  ].filter(({ spaces }) => uses(...spaces));

  function row(number: string, text: string, instructions: Instruction[], hottest: number, explains: boolean): HTMLElement {
    const [share, issued] = [stalled(instructions) / total, sum(instructions.map((instruction) => instruction.issued))];
    const made = element(
      "tr",
      instructions.length > 0 ? { tabindex: "-1" } : {},
      element("td", { class: "number dim" }, number),
      element("td", { class: "code wide" }, text),
      figure(share > 0 && percent(share)),
      explains && element("td", {}, share >= 0.005 && greatestStall(instructions)),
      figure(issued > 0 && short(sum(instructions.map((instruction) => instruction.lanes)) / issued)),
      ...columns.map(({ spaces }) => figure(perRequest(instructions, spaces))),
    );
    made.style.setProperty("--heat", `${Math.round((45 * share * total) / (hottest || 1))}%`);
    return made;
  }

  const hottest = (groups: Instruction[][]): Instruction[] => groups.reduce((most, group) => (stalled(group) > stalled(most) ? group : most), []);
  const hottestLine = hottest([...byLine].filter(([line]) => line !== key(null)).map(([, group]) => group));
  const hottestInstruction = hottest(detail.instructions.map((instruction) => [instruction]));
  const [lines, lineRows] = [element("tbody"), new Map<string, HTMLElement>()];
  detail.files.forEach(({ path, lines: texts }, file) => {
    if (texts.length > 0) lines.append(element("tr", {}, element("th", { colspan: "9", class: "file", title: path }, fileName(path))));
    texts.forEach(([number, text], index) => {
      const made = row(String(number), text, byLine.get(key([file, number])) ?? [], stalled(hottestLine), true);
      if (index > 0 && at(texts, index - 1)[0] + 1 < number) made.classList.add("after-gap");
      lineRows.set(key([file, number]), lines.appendChild(made));
    });
  });
  const hasSource = lineRows.size > 0;
  const instructionRows = detail.instructions.map((instruction) => {
    const number = detail.is_machine_code ? `0x${instruction.line.toString(16)}` : String(instruction.line);
    const comment = !hasSource && instruction.at ? `  // ${fileName(at(detail.files, instruction.at[0]).path)}:${instruction.at[1]}` : "";
    return row(number, instruction.text + comment, [instruction], stalled(hottestInstruction), !hasSource);
  });
  const [instructions, access] = [element("tbody", {}, ...instructionRows), accessView(detail)];

  const withId = (id: unknown): Instruction[] => detail.instructions.filter((instruction) => String(instruction.id) === String(id));
  const blamed = detail.blamed.flatMap(withId);

  /** What is selected while the address names nothing. */
  function opening(): Instruction[] {
    const [culprit] = blamed;
    if (!culprit) return hasSource ? hottestLine : hottestInstruction;
    return lineRows.has(key(culprit.at)) ? (byLine.get(key(culprit.at)) ?? []) : [culprit];
  }

  function restore(): void {
    const [own, line] = [withId(place.instruction), byLine.get(key([place.file ?? 0, place.line]))];
    const chosen = own.length > 0 ? own : (line ?? opening());
    const culprits = blamed.filter((instruction) => chosen.includes(instruction)).map((instruction) => [instruction]);
    const ordered = new Set([...culprits.flat(), ...hottest(chosen.map((instruction) => [instruction])), ...chosen]);
    const row = lineRows.get(key(chosen[0]?.at ?? null));
    markRows(lines, row ? [row] : []);
    markRows(instructions, [...ordered].map((instruction) => at(instructionRows, detail.instructions.indexOf(instruction))));
    access?.offer(withId(place.access), ...culprits, chosen, ...blamed.map((instruction) => [instruction]));
  }

  function select(line: Instruction["at"] | undefined, more: Place, step: Step): void {
    amend({ file: line?.[0] || undefined, line: line?.[1], instruction: undefined, access: undefined, ...more }, step);
    restore();
  }
  makeSelectable(lines, (chosen, step) => select(byLine.get([...lineRows].find(([, candidate]) => candidate === chosen)?.[0] ?? "")?.[0]?.at, {}, step));
  makeSelectable(instructions, (chosen, step) => {
    const { at: line, id } = at(detail.instructions, instructionRows.indexOf(chosen));
    select(line, { instruction: id }, step);
  });

  const headings = (first: string, explains: boolean): string[] => ["#", first, "#Stalls", ...(explains ? ["Waiting for"] : []), "#Lanes", ...columns.map(({ heading }) => heading)];
  const panes = element(
    "div",
    { class: hasSource ? "panes source" : "" },
    hasSource && element("div", { class: "scroll", id: "lines" }, table(headings("Source", true), lines)),
    element("div", { class: "scroll", id: "instructions" }, table(headings(detail.language, !hasSource), instructions)),
  );
  const about =
    `Stalls is a line's share of all ${data.gpu.nouns.warp} stall cycles; darker lines have more. Lanes is the mean number of active lanes, of ${detail.lanes}. ` +
    "The memory columns are per request. Choose a line to see its instructions.";
  const source = section("source", "Source", about, notice(detail.omitted.source), panes);
  return {
    source,
    access: access?.section,
    restore,
    reveal(rank, { file, line }) {
      const [culprit] = withId(detail.blamed[rank]);
      const named: Instruction["at"] = [detail.files.findIndex(({ path }) => path === file), line];
      const target = culprit?.at ?? named;
      select(target, { view: "source", access: culprit?.id }, "new");
      source.scrollIntoView();
      lineRows.get(key(target))?.focus({ preventScroll: true });
    },
  };
}
