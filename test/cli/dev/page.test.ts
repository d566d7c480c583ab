import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, get } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { csv, pipeline, toBigQuery, watchFiles } from "weirflow";
import { devPage } from "../../../cli/dev/page/index.ts";
import { requireOrSkip } from "../../support/shared-data.ts";
import { world } from "../../support/world.ts";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

async function serve() {
  const schema = "id:INT64,note:STRING";
  const host = world().deploy(
    pipeline("orders", (p) =>
      p
        .read(watchFiles("gs://landing/*.csv", csv({ schema })))
        .filter(Boolean, { name: "keep" })
        .write(toBigQuery("shop.orders", { schema })),
    ),
  );
  const server = createServer(devPage({ runtime: () => host.runtime }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { host, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test("is closed to other hosts and origins", async () => {
  const { url } = await serve();
  const statusWith = async (headers) =>
    (await once(get(`${url}/live`, { headers }), "response"))[0].resume().statusCode;
  expect(await statusWith({ origin: url })).toBe(200);
  expect(await statusWith({ host: "localhost.example.com" })).toBe(403);
  expect(await statusWith({ origin: "http://example.com" })).toBe(403);
});

test("follows the pipeline in a browser, and shows rows as text", async (context) => {
  requireOrSkip(context, executablePath !== undefined, "chromium on the PATH");
  const { host, url } = await serve();
  const browser = await (await import("playwright-core")).chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const problems: string[] = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
  await page.goto(url);
  expect(await page.locator("#graph .function").first().innerText()).toContain("keep");

  const markup = "<img src=x onerror=alert(1)>";
  await host.land("gs://landing/<b>a.csv", `id,note\n1,${markup}\n${markup},b\n`);
  await page.locator("#files .loaded").waitFor({ timeout: 30_000 });
  expect(await page.locator("#files td").first().innerText()).toBe("gs://landing/<b>a.csv");
  expect(await page.locator("#tables td").allInnerTexts()).toEqual(["1", markup]);
  expect(await page.locator("#dead-letters").innerText()).toContain(markup);
  expect(await page.locator("#graph").innerText()).toMatch(/2 rows read[^]*1 row written/);
  expect(await page.locator("#jobs td").count()).toBe(2);
  expect(await page.locator("img").count()).toBe(0);
  expect(problems).toEqual([]);
});
