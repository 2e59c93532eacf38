// node screenshots.js PAGE FOLDER [WIDTH] [dark]: a picture of the first screen and of each view, and the time to open it.
import { launch, open } from "./tests/chromium.js";

const [path, folder, width = 1400, colorScheme] = process.argv.slice(2);
const browser = await launch();
const { page, problems } = await open(browser, path, { width: Number(width), colorScheme });
console.log(`opened in ${Math.round(await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(performance.now())))))} ms`, problems);
await page.screenshot({ path: `${folder}/first.png` });
await page.addStyleTag({ content: "header, .readout { position: static }" });
await page.screenshot({ path: `${folder}/whole.png`, fullPage: true });
for (const section of await page.locator("section").all()) await section.screenshot({ path: `${folder}/${await section.getAttribute("id")}.png` });
await browser.close();
