// The kernels, and the launches of the chosen one.

import { at, data, type Launch } from "./data";
import { bar, button, type Child, element, figure, fill, makeSelectable, markRows, section, table } from "./dom";
import { duration, percent, sum, whole } from "./format";
import type { Step } from "./place";

const PAGE = 100;

export interface LaunchList {
  section: HTMLElement;
  mark(launch: number): void;
}

/** Launches and kernels are given by their indices. */
export interface Choices {
  launch(launch: number, step: Step): void;
  kernel(kernel: number, step: Step): void;
  /** After a double-click, whose first click has chosen the row. */
  open(): void;
}

export function launchName([number, kernel]: Launch): Child[] {
  return [element("code", {}, at(data.kernels, kernel).short_name), ` launch ${number}`];
}

export function launchList(choose: Choices): LaunchList {
  const total = sum(data.kernels.map((kernel) => kernel.duration_ns));
  const kernelRows = data.kernels.map((kernel) =>
    element(
      "tr",
      { tabindex: "-1" },
      element("td", { class: "code wide", title: kernel.name }, kernel.short_name),
      figure(whole(kernel.launches)),
      figure(duration(kernel.duration_ns)),
      figure(percent(kernel.duration_ns / total), bar(kernel.duration_ns / total)),
    ),
  );
  const [kernels, launches, pager] = [element("tbody", {}, ...kernelRows), element("tbody"), element("p", { class: "controls" })];
  let shown = "";

  function showPage(own: number[], page: number): void {
    const detailed = new Set(data.details.map((detail) => detail.launch));
    const row = (index: number): HTMLElement => {
      const [number, , stream, start, length, label] = at(data.launches, index);
      const cells = [whole(number), String(stream), duration(start), duration(length)].map((text) => figure(text));
      const more = [at(data.labels, label), detailed.has(index) ? "in full" : "summary"].map((text) => element("td", {}, text));
      return element("tr", { tabindex: "-1", "data-launch": String(index) }, ...cells, ...more);
    };
    shown = `${own[0]} ${page}`;
    fill(launches, ...own.slice(page * PAGE, (page + 1) * PAGE).map(row));
    const turn = (label: string, to: number): HTMLElement => {
      const go = (): void => {
        choose.launch(at(own, to * PAGE), "new");
        launches.querySelector("tr")?.focus();
      };
      return button(label, go, to < 0 || to * PAGE >= own.length ? { disabled: "" } : {});
    };
    const range = `${whole(page * PAGE + 1)} to ${whole(Math.min(own.length, (page + 1) * PAGE))} of ${whole(own.length)}`;
    fill(pager, ...(own.length > PAGE ? [turn("Earlier", page - 1), turn("Later", page + 1), turn("Last", Math.ceil(own.length / PAGE) - 1), range] : []));
  }

  makeSelectable(launches, (row, step) => choose.launch(Number(row.dataset.launch), step));
  makeSelectable(kernels, (row, step) => choose.kernel(kernelRows.indexOf(row as HTMLTableRowElement), step));
  for (const body of [kernels, launches]) body.addEventListener("dblclick", choose.open);
  const panes = element(
    "div",
    { class: "panes" },
    element("div", { class: "scroll short" }, table(["Kernel", "#Launches", "#Time", "#Share"], kernels)),
    element("div", {}, element("div", { class: "scroll short" }, table(["#Launch", "#Stream", "#Start", "#Time", "Bottleneck", "Shown"], launches)), pager),
  );
  return {
    section: section("launches", "Launches", "Choose a kernel, and then one of its launches. Kernels are sorted by their total time.", panes),
    mark(launch) {
      const kernel = at(data.launches, launch)[1];
      const own = [...data.launches.keys()].filter((index) => at(data.launches, index)[1] === kernel);
      const page = Math.floor(own.indexOf(launch) / PAGE);
      if (shown !== `${own[0]} ${page}`) showPage(own, page);
      markRows(kernels, [at(kernelRows, kernel)]);
      markRows(launches, [...launches.querySelectorAll<HTMLElement>(`[data-launch="${launch}"]`)]);
    },
  };
}
