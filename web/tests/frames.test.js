// The frame, and the map of what each pixel cost.
import assert from "node:assert/strict";
import { drive } from "./browser.js";

/** The figures of the pixel at those shares of the map's width and height. */
async function pointAt(page, text, across, down) {
  await page.getByText(/Point at a pixel|^Pixel /).waitFor();
  const map = page.locator("#frame canvas");
  const { width, height } = await map.boundingBox();
  await map.hover({ position: { x: across * width, y: down * height } });
  const [, cycles, times] = (await text("#pixel")).match(/: ([\d.]+) cycles, shaded (\d+) time/);
  return { cycles: Number(cycles), times: Number(times) };
}

drive("the costliest pass comes first, and its dear pixels cost more", "frames.html", async (page, text) => {
  assert.match(await text("body"), /has not been compared with a card/);
  assert.match(await page.getByLabel("Render pass").inputValue(), /^pass 2: 128 by 128, 1 draw/);
  const [cheap, dear] = [await pointAt(page, text, 0.5, 0.2), await pointAt(page, text, 0.5, 0.8)];
  assert.ok(dear.cycles > 5 * cheap.cycles && cheap.cycles > 0);
  assert.equal(await page.locator("#frame img").evaluate((image) => image.naturalWidth), 128);
  await page.locator("#launches tr", { hasText: "theory.c #2" }).click();
  assert.match(await text("#summary"), /helper lanes; overdraw/);
  assert.match(await text("#instructions thead"), /SPIR-V/);
});

drive("overdraw has a map, which a reload keeps", "frames.html", async (page, text) => {
  await page.getByLabel("Render pass").selectOption({ index: 0 });
  await page.getByLabel("Map").selectOption("overdraw");
  await page.reload();
  assert.deepEqual([(await pointAt(page, text, 0.2, 0.5)).times, (await pointAt(page, text, 0.8, 0.5)).times], [2, 1]);
  assert.equal(await page.getByLabel("Map").inputValue(), "overdraw");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
}, { width: 900 });
