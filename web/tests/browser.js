// Tests of the pages that crates/cli/tests/e2e/command/page.rs has written to the folder in PAGES.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, open } from "./chromium.js";

const browser = await launch();
after(() => browser.close());

export function drive(name, file, steps, options) {
  test(name, async () => {
    const { page, problems } = await open(browser, `${process.env.PAGES}/${file}`, options);
    await steps(page, (selector) => page.locator(selector).first().innerText());
    assert.deepEqual(problems, []);
    await page.close();
  });
}

/** Waits until what has changed is painted. */
export const settled = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
