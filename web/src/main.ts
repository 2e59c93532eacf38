// The page: the list of launches, and every view of the chosen one.

import "./style.css";
import { dropCharts, occupancy, roofline } from "./charts";
import { comparison } from "./compare";
import { at, data, type Launch, summaryOf } from "./data";
import { button, element, fill, notice } from "./dom";
import { capitalised, counted, duration, sum } from "./format";
import { frameView } from "./frame";
import { hierarchy } from "./hierarchy";
import { launchList, launchName } from "./launches";
import { address, amend, followAddress, moveTo, place, type Step } from "./place";
import { sourceView } from "./source";
import { summary } from "./summary";
import { dropPainters, followSystemTheme, switchTheme } from "./theme";
import { blocks, warps } from "./timelines";

const main = element("main");
const links = element("nav", { "aria-label": "Views" });
const list = launchList({ launch: choose, kernel: (kernel, step) => choose(bestOf(kernel), step), open: () => openView("summary") });
const frame = data.frames.length > 0 ? frameView() : undefined;
const indexOf = (number: unknown): number => data.launches.findIndex((launch) => String(launch[0]) === String(number));
/** The launches on show, and how their views take their part of the place from the address. */
let shown: { launches: string; restore(): void } | undefined;

/** The launch that opens for a kernel: its slowest with details, or else its first. */
function bestOf(kernel: number): number {
  const own = data.details.find((detail) => at(data.launches, detail.launch)[1] === kernel);
  return own?.launch ?? data.launches.findIndex((launch) => launch[1] === kernel);
}

function choose(index: number, step: Step): void {
  const number = data.launches[index]?.[0];
  if (number === undefined || index === indexOf(place.launch)) return;
  moveTo({ launch: number, beside: place.beside, view: place.view, frame: place.frame, map: place.map }, step);
  show();
}

function pin(launch: Launch | undefined): void {
  amend({ beside: launch?.[0] }, "new");
  show();
}

function openView(view: string): void {
  amend({ view }, "new");
  document.getElementById(view)?.scrollIntoView();
}

function link({ id }: Element): HTMLElement {
  const label = { blocks: `${data.gpu.nouns.block}s`, warps: `${data.gpu.nouns.warp}s` }[id] ?? id;
  const made = element("a", { href: address({ launch: place.launch, beside: place.beside, view: id }) }, capitalised(label));
  made.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openView(id);
  });
  return made;
}

/** Builds every view of a launch, and gives the function that restores their place. */
function build(index: number, pinned: Launch | undefined): () => void {
  const launch = at(data.launches, index);
  const [kernel, facts] = [launch[1], summaryOf(launch)];
  const detail = data.details.find((candidate) => candidate.launch === index);
  dropCharts();
  dropPainters();
  const [code, timelines] = [detail && sourceView(detail), detail ? [blocks(detail), warps(detail)] : []];
  const other = data.details.find((candidate) => at(data.launches, candidate.launch)[1] === kernel);
  fill(
    main,
    pinned && comparison(pinned, launch, () => pin(undefined)),
    summary(launch, facts, code?.reveal, data.launches.length > 1 && pinned !== launch && button("Pin to compare", () => pin(launch))),
    !detail &&
      at(data.kernels, kernel).modelled === null &&
      notice(
        `Source lines and timelines were ${other ? "kept only for this kernel's slowest launches" : "left out for this kernel; profile it alone with --kernel"}.`,
        other && button(`Show launch ${at(data.launches, other.launch)[0]}`, () => choose(other.launch, "new")),
      ),
    code?.source,
    code?.access,
    facts && hierarchy(facts),
    facts && roofline(facts.roofline),
    facts && occupancy(at(data.curves, facts.curves)),
    ...timelines.map((timeline) => timeline.section),
  );
  for (const heading of main.querySelectorAll("section:not(#summary, #compare) > h2")) heading.append(" ", element("span", { class: "whose" }, ...launchName(launch)));
  fill(links, ...[...(frame ? [frame.section] : []), list.section, ...main.querySelectorAll("section")].map(link));
  list.mark(index);
  return () => [code, frame, ...timelines].forEach((view) => view?.restore());
}

function show(): void {
  const [index, pinned] = [indexOf(place.launch), indexOf(place.beside)];
  if (shown?.launches !== `${index} ${pinned}`) shown = { launches: `${index} ${pinned}`, restore: build(index, data.launches[pinned]) };
  shown.restore();
}

/** The view that starts at the header or has scrolled under it. The last may be too short to get there. */
function viewAtTop(): string | undefined {
  const views = [...document.querySelectorAll("section")];
  const top = views.findLastIndex((view) => view.getBoundingClientRect().top < header.offsetHeight + 40);
  const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  return (isAtEnd ? views.slice(Math.max(top, 0)).find((view) => view.id === place.view) : undefined)?.id ?? views[top]?.id;
}

const launches = counted(sum(data.kernels.map((kernel) => kernel.launches)), "launch");
const total = duration(sum(data.kernels.map((kernel) => kernel.duration_ns)));
const header = element("header", {}, element("h1", { title: data.command }, "softwarp ", element("code", {}, data.command)), links, button("Light or dark", switchTheme));
const stray = element("div");
document.title = `softwarp: ${data.command}`;
fill(
  document.body,
  header,
  element("p", { class: "lead" }, `${launches} took ${total} on a simulated ${data.gpu.product}.`),
  element("p", { class: "dim" }, `Timing accuracy: ${data.gpu.validation}.`),
  ...[...data.messages, ...data.omitted].map((text) => notice(text)),
  stray,
  frame?.section,
  data.launches.length > 0 && list.section,
  main,
);
const measureHeader = (): void => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`);
new ResizeObserver(measureHeader).observe(header);
followSystemTheme();
if (data.launches.length > 0) {
  followAddress((top) => {
    const isListed = indexOf(place.launch) >= 0;
    fill(stray, !isListed && place.launch !== undefined && notice(`This page has no launch ${place.launch}.`));
    if (!isListed) moveTo({ launch: at(data.launches, Math.max(0, bestOf(0)))[0], view: place.launch === undefined ? place.view : undefined }, "same");
    show();
    measureHeader();
    const view = document.getElementById(String(place.view));
    if (top === undefined && view) view.scrollIntoView();
    else scrollTo(0, top ?? 0);
  });
  addEventListener("scroll", () => amend({ view: viewAtTop() }, "same"), { passive: true });
}
