// The page: the list of launches, and every view of the chosen one.

import "./style.css";
import { occupancy, roofline, dropCharts } from "./charts";
import { at, data } from "./data";
import { button, element, fill, notice } from "./dom";
import { capitalised, counted, duration, sum } from "./format";
import { hierarchy } from "./hierarchy";
import { launchList } from "./launches";
import { sourceView } from "./source";
import { summary } from "./summary";
import { blocks, warps } from "./timelines";

const main = element("main");
const links = element("nav", { "aria-label": "Views" });
const list = launchList(show);
let current = 0;

/** The launch that opens for a kernel: the first with details, which is of its costliest shape, or else its first. */
function bestOf(kernel: number): number {
  const own = data.details.find((detail) => at(data.launches, detail.launch)[1] === kernel);
  return own?.launch ?? data.launches.findIndex((launch) => launch[1] === kernel);
}

function show(index: number): void {
  current = index;
  const launch = at(data.launches, index);
  const [, kernel, , , , , summaryIndex] = launch;
  const facts = summaryIndex === null ? undefined : at(data.summaries, summaryIndex);
  const detail = data.details.find((candidate) => candidate.launch === index);
  const code = detail && sourceView(detail);
  const other = data.details.find((candidate) => at(data.launches, candidate.launch)[1] === kernel);
  dropCharts();
  fill(
    main,
    summary(launch, facts, code?.reveal),
    !detail &&
      at(data.kernels, kernel).modelled === null &&
      notice(
        `Lines and timelines were ${other ? "kept only for the first launches of each kernel and shape" : "left out for this kernel; profile it alone with --kernel"}.`,
        other && button(`Show launch ${at(data.launches, other.launch)[0]}`, () => show(other.launch)),
      ),
    code?.source,
    code?.access,
    facts && hierarchy(facts),
    facts && roofline(facts.roofline),
    facts && occupancy(at(data.curves, facts.curves)),
    detail && blocks(detail),
    detail && warps(detail),
  );
  const link = (view: Element): HTMLElement => element("a", { href: `#${view.id}` }, capitalised(view.id));
  fill(links, ...[list.section, ...main.querySelectorAll("section")].map(link));
  list.mark(index);
  code?.start();
}

function setTheme(isDark: boolean): void {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  // Canvases do not follow the style sheet.
  if (data.launches.length > 0) show(current);
}

const launches = counted(sum(data.kernels.map((kernel) => kernel.launches)), "launch");
const total = duration(sum(data.kernels.map((kernel) => kernel.duration_ns)));
document.title = `softwarp: ${data.command}`;
fill(
  document.body,
  element(
    "header",
    {},
    element("h1", {}, "softwarp ", element("code", {}, data.command)),
    links,
    button("Light or dark", () => setTheme(document.documentElement.dataset.theme !== "dark")),
  ),
  element("p", { class: "lead" }, `${launches} took ${total} on a simulated ${data.gpu.product} (timing: ${data.gpu.validation}).`),
  ...[...data.messages, ...data.omitted].map((text) => notice(text)),
  data.launches.length > 0 && list.section,
  main,
);
list.onKernel((kernel) => bestOf(kernel) >= 0 && show(bestOf(kernel)));
current = Math.max(0, bestOf(0));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);
