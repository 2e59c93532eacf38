// The levels of memory, and what passes between them.

import type { Level, Summary } from "./data";
import { bar, element, section } from "./dom";
import { percent } from "./format";

function step({ name, traffic, facts, busy }: Level): HTMLElement[] {
  const load = busy !== null && element("span", { class: "number" }, `${percent(busy)} of peak`, bar(busy));
  const box = element("div", { class: "level" }, element("h3", {}, name), element("span", {}, facts.join(", ")), load);
  return [element("div", { class: "arrow" }, traffic.join(", ")), box];
}

export function hierarchy({ levels, sides }: Summary): HTMLElement {
  const ways = [levels, ...sides.map((side) => [side])].map((way) => element("div", { class: "way" }, ...way.flatMap(step)));
  const threads = element("div", { class: "level" }, element("h3", {}, "Kernel"));
  const diagram = element("div", { class: "hierarchy" }, threads, element("div", { class: "ways" }, ...ways));
  return section("memory", "Memory", "Requests that miss in one cache go to the next, which is larger and slower. A level near its peak throughput limits the kernel.", diagram);
}
