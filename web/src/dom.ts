// Building elements, in which all text stays text.

import type { Step } from "./place";

export type Child = Node | string | null | undefined | false;

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function button(label: string, action: () => void, attributes: Record<string, string> = {}): HTMLButtonElement {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

export function section(id: string, title: string, about: string, ...children: Child[]): HTMLElement {
  return element("section", { id }, element("h2", {}, title), element("p", { class: "about" }, about), ...children);
}

export function notice(text: string | undefined, ...more: Child[]): Child {
  return text !== undefined && element("p", { class: "notice" }, text, " ", ...more);
}

/** A share from 0 to 1, beside its figure. */
export function bar(share: number): HTMLElement {
  const filled = element("span");
  filled.style.width = `${100 * Math.min(share, 1)}%`;
  return element("span", { class: "bar", "aria-hidden": "true" }, filled);
}

/** A heading that starts with `#` is of numbers. */
export function table(headings: string[], body: HTMLElement): HTMLTableElement {
  const cell = (text: string): HTMLElement => element("th", { scope: "col", class: text.startsWith("#") ? "number" : "" }, text.replace(/^#/, ""));
  return element("table", {}, element("thead", {}, element("tr", {}, ...headings.map(cell))), body);
}

export function figure(...children: Child[]): HTMLElement {
  return element("td", { class: "number" }, ...children);
}

/** One row takes the focus, the arrow keys move it, and `choose` hears of each row that it comes to. */
export function makeSelectable(body: HTMLElement, choose: (row: HTMLElement, step: Step) => void): void {
  // The second click of a double-click may land on another row, if the first has changed the page.
  body.addEventListener("mousedown", (event) => event.detail > 1 && event.preventDefault());
  body.addEventListener("click", (event) => {
    const row = (event.target as Element).closest<HTMLElement>("tr[tabindex]");
    if (!row || event.detail > 1) return;
    row.focus({ preventScroll: true });
    choose(row, "new");
  });
  body.addEventListener("keydown", (event) => {
    const rows = [...body.querySelectorAll<HTMLElement>("tr[tabindex]")];
    const moves: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity, Enter: 0 };
    const move = moves[event.key];
    const row = move !== undefined && rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(event.target as HTMLElement) + move))];
    if (!row) return;
    event.preventDefault();
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
    choose(row, "same");
  });
}

/** Marks the rows, and brings the first into view within its own box. The row with the focus stays where it is. */
export function markRows(body: HTMLElement, chosen: HTMLElement[]): void {
  const first = chosen[0] ?? body.querySelector<HTMLElement>("tr[tabindex]");
  for (const row of body.querySelectorAll<HTMLElement>("tr[aria-current], tr[tabindex='0']")) {
    row.removeAttribute("aria-current");
    row.tabIndex = -1;
  }
  for (const row of chosen) row.setAttribute("aria-current", "true");
  if (first) first.tabIndex = 0;
  const box = body.closest(".scroll");
  if (!box || !chosen[0] || chosen[0] === document.activeElement) return;
  const top = chosen[0].offsetTop - box.scrollTop;
  if (top < 30 || top + chosen[0].offsetHeight > box.clientHeight) box.scrollTop = chosen[0].offsetTop - box.clientHeight / 3;
}
