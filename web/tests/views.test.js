// The same program on an NVIDIA, a wave32 and a wave64 GPU: what each view says, and that it is whole at each width.
import assert from "node:assert/strict";
import { drive, settled } from "./browser.js";

const GPUS = ["nvidia", "wave32", "wave64"];
const VIEWS = ["summary", "source", "access", "memory", "roofline", "occupancy", "blocks", "warps"];

/** What is cut off, or needs scrolling sideways. */
const overflowing = (page) =>
  page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll("section, section *")]
      .filter((each) => !each.closest("select") && each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1)
      .map((each) => `${each.tagName}.${each.className}: ${each.textContent.slice(0, 40)}`),
  );

const box = (page, selector) => page.locator(selector).first().evaluate((each) => each.getBoundingClientRect().toJSON());

for (const gpu of GPUS) {
  for (const width of [900, 1280, 1920]) {
    drive(`every view is whole and keeps its place, for ${gpu} at ${width} px`, `${gpu}.html`, async (page, text) => {
      await settled(page);
      assert.deepEqual(await overflowing(page), []);
      for (const view of VIEWS) assert.match(await text(`#${view} h2`), /columns.* launch 2\b/, view);
      const [picture, used] = [await box(page, "#access .picture"), await box(page, "#access .used")];
      assert.ok(used.right <= picture.right && used.bottom <= picture.bottom);

      await page.locator("#launches tr", { hasText: "hoarder" }).click();
      await page.locator("#lines tr", { hasText: "the update" }).click();
      await page.getByRole("link", { name: "Memory" }).click();
      const isBack = async (there = page) => {
        await settled(there);
        assert.match(await there.locator("#memory h2").innerText(), /hoarder launch 16/);
        assert.match(await there.locator("#lines [aria-current]").innerText(), /the update/);
        const gap = (await box(there, "#memory")).top - (await box(there, "header")).bottom;
        assert.ok(gap >= 0 && gap < 40, `${gap}`);
      };
      await isBack();
      assert.match(page.url(), /#launch=16&view=memory&(file=\d+&)?line=15$/);
      await page.getByRole("button", { name: "Light or dark" }).click();
      await isBack();
      await page.reload();
      await isBack();
      const linked = await page.context().newPage();
      await linked.goto(page.url());
      await isBack(linked);
      await linked.close();
      await page.getByRole("link", { name: "Launches" }).click();
      await page.locator("#launches tr", { hasText: "columns" }).click();
      assert.match(await text("#summary h2"), /^columns/);
      await page.goBack();
      await page.goBack();
      await isBack();

      await page.locator("#launches tr", { hasText: "columns" }).click();
      await page.getByRole("button", { name: "Pin to compare" }).click();
      await page.locator("[data-launch='0']").click();
      assert.deepEqual(await overflowing(page), []);
      await page.goBack();
      await page.locator("#warps canvas").focus();
      for (const key of ["ArrowDown", "ArrowUp"]) {
        for (let row = 0; row < 12; row++) await page.keyboard.press(key);
        const [header, readout, cursor] = await Promise.all(["header", "#warps .readout", "#warps .row-marker"].map((each) => box(page, each)));
        assert.ok(header.bottom <= readout.top + 1 && readout.bottom <= cursor.top && cursor.bottom <= 600, key);
      }
    }, { width, height: 600 });
  }

  drive(`the views blame the right things for ${gpu}`, `${gpu}.html`, async (page, text) => {
    assert.match(await text("#summary h3"), /bank conflicts/);
    assert.match(await text("#lines [aria-current]"), /the conflict/);
    assert.match(await text("#access option:checked"), /viewed\.cu:9 +(ld\.shared|ds_read)/);
    const load = async (name) => Number((await page.locator("#memory .level", { hasText: name }).first().innerText()).match(/(\d+)% of peak/)[1]);
    assert.ok((await load(/^(Shared memory|LDS)/)) > 25 && (await load(/^L[01]/)) < 10, await text("#memory"));

    await page.locator("#launches tr", { hasText: "hoarder" }).click();
    assert.match((await page.locator("#occupancy .limiter").allInnerTexts()).join(), /^(Shared memory|LDS) per [^,]*, KiB: the limiter\s*$/);
    await page.locator("#warps canvas").focus();
    const seen = [];
    for (let step = 0; step < 40; step++) {
      await page.keyboard.press("ArrowRight");
      seen.push((await text("#warps .readout")).match(/Cycles? ([\d,]+)(?: to ([\d,]+) \(\S+ in all\))?: \w+ 0 of \S+ 0 (.*)/));
    }
    const cycle = (figure) => Number(figure.replace(",", ""));
    seen.slice(1).forEach(([line, first], index) => assert.equal(cycle(first), cycle(seen[index][2] ?? seen[index][1]) + 1, line));
    const phases = seen.map((match) => match[3]);
    if (gpu === "nvidia") {
      assert.equal(phases.filter((phase) => /^issues.*%tid\.x/.test(phase)).length, 1);
      assert.match(phases.join("\n"), /issues instruction 1 of the \d in the kernel's prologue/);
    } else {
      assert.match(phases.join("\n"), /waits for the scalar load s_load/);
      assert.doesNotMatch(await text("#warps .key"), /LDS/);
    }
  });
}

drive("a click holds a cycle through zoom, the pointer's moves, a theme and a reload", "nvidia.html", async (page, text) => {
  const canvas = page.locator("#warps canvas");
  await canvas.click({ position: { x: 900, y: 30 } });
  const held = await text("#warps .readout");
  const cycle = Number(held.match(/Cycle ([\d,]+) is held/)[1].replace(",", ""));
  await canvas.hover({ position: { x: 300, y: 60 } });
  for (let times = 0; times < 7; times++) await page.locator("#warps").getByRole("button", { name: "Zoom in" }).click();
  await page.getByRole("button", { name: "Light or dark" }).click();
  const [from, to] = (await canvas.getAttribute("data-view")).split(" ").map(Number);
  assert.ok(from <= cycle && cycle <= to && to - from < 20);
  assert.equal(await text("#warps .readout"), held);
  await page.reload();
  assert.equal(await text("#warps .readout"), held);
  await page.getByRole("button", { name: "Release" }).click();
  assert.doesNotMatch(await text("#warps .readout"), /held/);
});

drive("a double-click opens the row clicked, and the keyboard's row stays in view", "nvidia.html", async (page, text) => {
  const list = await page.locator("#launches .scroll").last().boundingBox();
  const spot = [list.x + 40, list.y + list.height - 6];
  const number = await page.evaluate(([x, y]) => document.elementFromPoint(x, y).closest("tr").cells[0].textContent, spot);
  await page.mouse.dblclick(...spot);
  assert.match(await text("#summary h2"), new RegExp(`launch ${number},`));
  await page.getByRole("button", { name: /^Show launch/ }).click();
  await page.locator("#instructions tr[tabindex='0']").focus();
  for (const key of ["End", "PageUp", "PageUp", "ArrowUp", "Home", "PageDown", "PageDown"]) {
    await page.keyboard.press(key);
    const [pane, head, row] = await Promise.all(["#instructions", "#instructions th", "#instructions tr:focus"].map((each) => box(page, each)));
    assert.ok(row.top >= head.bottom - 1 && row.bottom <= Math.min(pane.bottom, 900) + 1, key);
  }
});

drive("two launches stand side by side", "nvidia.html", async (page, text) => {
  await page.getByRole("button", { name: "Pin to compare" }).click();
  await page.locator("#launches tr", { hasText: "hoarder" }).click();
  await page.reload();
  assert.match(await text("#compare thead"), /columns launch 2\s+hoarder launch 16/);
  assert.match(await text("#compare tbody"), /Bottleneck\s+Bank conflicts[^]*<<<140, 256>>>\s+<<<1, 64/);
  await page.getByRole("button", { name: "Stop comparing" }).click();
  assert.equal(await page.locator("#compare").count(), 0);
});

drive("an address that names nothing says so", "nvidia.html#launch=99&line=x&warps=5-1e99&beside=<b>", async (_, text) => {
  assert.match(await text("body"), /This page has no launch 99/);
  assert.match(await text("#summary h2"), /launch 2,/);
});

drive("it works in a notebook's frame", "notebook.html", async (page) => {
  const frame = page.frameLocator("iframe");
  await frame.locator("#launches tr", { hasText: "hoarder" }).click();
  await frame.getByRole("link", { name: "Memory" }).click();
  assert.match(await frame.locator("#memory h2").innerText(), /hoarder launch 16/);
  assert.match(page.url(), /notebook\.html$/);
});

for (const file of ["long.html", "sourceless.html"]) {
  drive(`${file} is whole at 900 px`, file, async (page) => {
    await settled(page);
    assert.deepEqual(await overflowing(page), []);
  }, { width: 900 });
}
