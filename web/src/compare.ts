// Two launches side by side.

import { at, data, type Launch, type Level, type Summary, summaryOf } from "./data";
import { bar, button, type Child, element, notice, section } from "./dom";
import { capitalised, duration, percent, short } from "./format";
import { launchName } from "./launches";
import { withCode } from "./summary";

const gauge = (share: number | null): Child[] => (share === null ? [] : [percent(share), bar(share), " "]);

function rowsOf(launch: Launch, facts: Summary | undefined): Map<string, Child[]> {
  const rows = new Map<string, Child[]>([["Time", [duration(launch[4])]], ["Bottleneck", [at(data.labels, launch[5])]]]);
  if (!facts) return rows;
  const [first] = facts.bottlenecks;
  if (first) rows.set("Bottleneck", [element("strong", {}, `${capitalised(first.label)}. `), ...withCode(first.text)]);
  rows.set("Configuration", [element("code", {}, facts.shape)]);
  for (const { label, share, text } of facts.measures) rows.set(capitalised(label), [...gauge(share), text]);
  const level = ({ traffic, facts: more, busy }: Level): Child[] => [...gauge(busy), [...traffic, ...more].join(", ")];
  for (const each of [...facts.levels, ...facts.sides]) rows.set(`${each.name} traffic`, level(each));
  return rows;
}

export function comparison(pinned: Launch, current: Launch, stop: () => void): HTMLElement {
  const about = "The pinned launch is on the left. The launch chosen in the list is on the right, and in the views below.";
  const unpin = button("Stop comparing", stop);
  if (pinned === current) return section("compare", "Compare", about, notice("This launch is pinned. Choose another in the list.", unpin));
  const sides = [pinned, current].map((launch) => rowsOf(launch, summaryOf(launch)));
  const topics = new Set(sides.flatMap((rows) => [...rows.keys()]));
  const row = (topic: string): HTMLElement => {
    const cells = sides.map((rows) => element("td", {}, ...(rows.get(topic) ?? ["–"])));
    const isSame = cells[0]?.textContent === cells[1]?.textContent;
    return element("tr", { class: isSame ? "dim" : "" }, element("th", { scope: "row" }, topic), ...cells);
  };
  const head = element("tr", {}, element("td"), ...[pinned, current].map((launch) => element("th", { scope: "col" }, ...launchName(launch))));
  const verdict = `Launch ${current[0]} takes ${short(current[4] / pinned[4])} times as long as launch ${pinned[0]}. Rows that agree are grey. `;
  const table = element("table", { class: "compared" }, element("thead", {}, head), element("tbody", {}, ...[...topics].map(row)));
  return section("compare", "Compare", about, element("p", {}, verdict, unpin), table);
}
