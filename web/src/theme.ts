// Light and dark. Canvases do not follow the style sheet, so they are painted again.

const colours = new Map<string, string>();
const painters: (() => void)[] = [];

export function colour(name: string): string {
  const known = colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, known);
  return known;
}

/** Paints now, and after each change of theme. */
export function themed(paint: () => void): void {
  painters.push(paint);
  paint();
}

export function dropPainters(): void {
  painters.length = 0;
}

function setTheme(isDark: boolean): void {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  colours.clear();
  for (const paint of painters) paint();
}

export const switchTheme = (): void => setTheme(document.documentElement.dataset.theme !== "dark");

export function followSystemTheme(): void {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  setTheme(prefersDark.matches);
}
