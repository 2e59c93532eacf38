// The page's views and controls, and its limits.
import assert from "node:assert/strict";
import { drive } from "./browser.js";

/** How many colours a canvas has. */
const colours = (page, selector) =>
  page.locator(selector).first().evaluate(async (canvas) => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    return new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size;
  });

drive("it starts with the bottleneck, and every view is drawn", "small.html", async (page, text) => {
  assert.match(await text("#summary h3"), /^Bottleneck: /);
  assert.match(await text("#memory"), /L1[^]*% hit[^]*L2[^]*DRAM[^]*bank conflicts/);
  assert.match(await text("#roofline"), /GFLOP\/s of FP32/);
  for (const view of ["roofline", "occupancy", "blocks", "warps"]) assert.ok((await colours(page, `#${view} canvas`)) > 4, view);
  assert.equal(await page.locator("#occupancy canvas").count(), 3);
});

drive("names and source stay text", "small.html", async (page, text) => {
  assert.match(await text("#summary h2"), /conflicts<Tag<int> ?>/);
  assert.ok((await page.locator("#lines").textContent()).includes('</script><img src=x onerror="alert(1)"> &amp; <!--'));
  assert.ok((await text("h1")).includes("<b>"));
  assert.equal(await page.locator("img, b").count(), 0);
});

drive("a line leads to its instructions, its banks and its sectors", "small.html", async (page, text) => {
  await page.locator("#lines tr", { hasText: "= v[threadIdx.x * 8]" }).click();
  assert.match(await text("#lines [aria-current]"), /32 \(ideal 4\)\s+32 \(ideal 1\)/);
  assert.match((await page.locator("#instructions [aria-current]").allInnerTexts()).join(), /ld\.global[^]*st\.shared/);
  await page.locator("#instructions tr", { hasText: "st.shared" }).click();
  assert.match(await text("#access"), /takes 32 wavefronts/);
  assert.equal(await page.locator("#access .used").count(), 32);
  await page.locator("#instructions tr", { hasText: "ld.global.f32" }).first().click();
  assert.match(await text("#access"), /moves 32 of them, and its lanes use 128 of those 1,024 bytes/);
});

drive("all works by keyboard", "small.html", async (page, text) => {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.locator("#lines tr[tabindex='0']").focus();
  await press("End");
  assert.match(await text("#lines [aria-current]"), /}/);
  await press("ArrowUp");
  assert.match(await text("#lines [aria-current]"), /sinf/);

  await page.locator("#blocks canvas").focus();
  await press("ArrowRight");
  assert.match(await text("#blocks .readout"), /Block 0 on SM 0: cycles/);
  const span = async () => (await page.locator("#warps canvas").getAttribute("data-view")).split(" ").reduce((from, to) => to - from);
  await page.locator("#warps canvas").focus();
  const before = await span();
  await press("+", "+");
  assert.ok(Math.abs((await span()) - before / 4) < 2);
  const seen = [];
  while (!seen.some((line) => /8 of 32 lanes active ■{8}·{24}/.test(line)) && seen.length < 200) {
    await press("ArrowRight");
    seen.push(await text("#warps .readout"));
  }
  assert.match(seen.join(), /issues[^]*waits for global or local memory[^]*waits at the barrier[^]*8 of 32/);

  await page.locator("#launches tr[tabindex='0']").first().focus();
  const first = await text("#summary h2");
  await press("ArrowDown");
  assert.notEqual(await text("#summary h2"), first);
  await press("Tab", "ArrowDown", "Home");
  assert.match(await text("#summary h2"), /^tiny <<<1, 1>>> launch 1,/);
});

drive("it follows a dark system, and can be switched", "small.html", async (page) => {
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await ground(), "rgb(20, 23, 28)");
  await page.getByRole("button", { name: "Light or dark" }).click();
  assert.equal(await ground(), "rgb(255, 255, 255)");
}, { colorScheme: "dark" });

drive("without its source it shows the instructions", "sourceless.html", async (page, text) => {
  assert.match(await text("#source .notice"), /Only instructions are shown for .*cannot be read/);
  assert.equal(await page.locator("#lines").count(), 0);
  assert.match(await text("#instructions [aria-current]"), /\.cu:\d+/);
});

drive("a long run says what it leaves out, and reaches its last launch", "long.html", async (page, text) => {
  assert.match(await text(".lead"), /^10,001 launches/);
  assert.match(await text("body > .notice"), /left out/);
  await page.getByRole("button", { name: "Last" }).click();
  await page.keyboard.press("End");
  assert.match(await text("#summary"), /launch 10000,[^]*Bottleneck: /);
  await page.waitForURL(/launch=10000/);
  await page.reload();
  assert.match(await text("#launches [data-launch][aria-current]"), /^10,000/);
  await page.getByRole("button", { name: /^Show launch/ }).click();
  assert.equal(await page.locator("#warps canvas").count(), 1);
  await page.goBack();
  assert.match(await text("#summary h2"), /launch 10000,/);
});

drive("AMD's GPUs get AMD's words", "amd.html", async (page, text) => {
  assert.match(await text("#warps h2"), /^Waves/);
  assert.match(await text("#memory"), /L0[^]*L1[^]*L2[^]*Infinity Cache[^]*DRAM/);
  assert.match(await text("#instructions"), /Assembly[^]*s_waitcnt/);
});

drive("a run with no launch says so", "empty.html", async (_, text) => assert.match(await text(".lead"), /^0 launches/));
