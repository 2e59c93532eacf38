// The reader's place, which the address holds, so that a link, a reload and Back all return to it.

const FIELDS = ["launch", "beside", "view", "file", "line", "instruction", "access", "blocks", "warps", "frame", "map"] as const;
/** Browsers limit how often the address may change. */
const LEAST_INTERVAL_MS = 350;
/** In a notebook the page is a frame with no address of its own, and Back belongs to the notebook. */
const hasAddress = window.top === window;

/** `launch` and `beside` are launches' numbers. `blocks` and `warps` are a timeline's held row and cycle. */
export type Place = Partial<Record<(typeof FIELDS)[number], string | number | undefined>>;

/** A click is a step that Back undoes. A key or a scroll only amends the current step. */
export type Step = "new" | "same";

export let place: Place = {};
let pending: number | undefined;
let isOutdated = false;

export function address(to: Place): string {
  return `#${new URLSearchParams(FIELDS.flatMap((field) => (to[field] === undefined ? [] : [[field, String(to[field])]])))}`;
}

function write(): void {
  isOutdated = false;
  if (hasAddress) history.replaceState({ top: scrollY }, "", address(place));
}

function writeSoon(): void {
  if (pending !== undefined) {
    isOutdated = true;
    return;
  }
  write();
  pending = setTimeout(() => {
    pending = undefined;
    if (isOutdated) writeSoon();
  }, LEAST_INTERVAL_MS);
}

export function moveTo(to: Place, step: Step): void {
  if (step === "same" || address(to) === address(place)) {
    place = to;
    writeSoon();
    return;
  }
  write();
  place = to;
  if (hasAddress) history.pushState(null, "", address(place));
  // The caller may scroll next.
  queueMicrotask(write);
}

export const amend = (change: Place, step: Step): void => moveTo({ ...place, ...change }, step);

/** Calls `restore` now, and whenever the reader changes the address. It gets the exact scroll position, if that is known. */
export function followAddress(restore: (top: number | undefined) => void): void {
  const read = (): void => {
    place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    isOutdated = false;
    restore((history.state as { top?: number } | null)?.top);
  };
  history.scrollRestoration = "manual";
  addEventListener("popstate", read);
  read();
}
