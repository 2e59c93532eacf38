// A launch's bottleneck, and its measures.

import { at, data, type Launch, type Location, type Summary } from "./data";
import { bar, button, type Child, element, figure, notice } from "./dom";
import { capitalised, duration, fileName, percent } from "./format";

export function withCode(text: string): Child[] {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

export function summary(launch: Launch, facts: Summary | undefined, reveal: ((rank: number, location: Location) => void) | undefined, pin: Child): HTMLElement {
  const [number, kernelIndex, , , length, label] = launch;
  const kernel = at(data.kernels, kernelIndex);
  const title = element("h2", { title: kernel.name }, element("code", {}, kernel.short_name, facts && ` ${facts.shape}`), ` launch ${number}, ${duration(length)} `, pin);
  if (kernel.modelled !== null) {
    const text = `A library call runs on the host. Its time is estimated from its FLOPs and bytes. ${kernel.modelled}`;
    return element("section", { id: "summary" }, title, element("h3", {}, "Modelled, not simulated"), element("p", {}, text));
  }
  if (!facts) {
    const heading = element("h3", {}, `Bottleneck: ${at(data.labels, label)}`);
    return element("section", { id: "summary" }, title, heading, notice("The rest of this launch's summary was left out. --json and --csv have it."));
  }
  const causes = facts.bottlenecks.map(({ label: cause, share, text, advice, location }, rank) =>
    element(
      "div",
      { class: rank === 0 ? "cause first" : "cause" },
      element("h3", {}, `${rank === 0 ? "Bottleneck" : "Then"}: ${cause}, about ${percent(share)} of the time`),
      element("p", {}, ...withCode(text), " ", location && reveal && button(`Show ${fileName(location.file)}:${location.line}`, () => reveal(rank, location))),
      ...(advice ? [element("p", {}, element("strong", {}, "Try: "), ...withCode(advice))] : []),
    ),
  );
  const rows = facts.measures.map(({ label: topic, share, text }) =>
    element("tr", {}, element("th", { scope: "row" }, capitalised(topic)), ...(share === null ? [] : [figure(percent(share), bar(share))]), element("td", { colspan: share === null ? "2" : "1" }, text)),
  );
  const measures = element("table", { class: "measures" }, element("tbody", {}, ...rows));
  return element("section", { id: "summary" }, title, element("div", { class: "panes" }, element("div", {}, ...causes), measures));
}
