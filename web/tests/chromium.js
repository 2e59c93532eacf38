// Opens a report in headless Chromium, with no network, and collects all that goes wrong in it.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export async function launch() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args });
}

export async function open(browser, path, { colorScheme = "light", width = 1400, height = 900 } = {}) {
  const context = await browser.newContext({ offline: true, colorScheme, viewport: { width, height } });
  const page = await context.newPage();
  const problems = [];
  page.setDefaultTimeout(8_000);
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(`it asks for ${request.url()}`));
  const [file, place] = path.split("#");
  await page.goto(pathToFileURL(file).href + (place ? `#${place}` : ""));
  return { page, problems };
}
