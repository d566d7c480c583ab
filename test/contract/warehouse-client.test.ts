// Replies that the real service gives and the local warehouse does not.
import { expect, onTestFinished, test } from "vitest";
import { serveLoopback } from "../../core/ports/local/fronts/loopback.ts";
import { warehouseError } from "../../core/ports/warehouse.ts";
import { failsAs, portsAt, PROJECT } from "./scratch.ts";
import { openWarehouse, overTheWire, ref, refused } from "./warehouse-kit.ts";

const withRoutes = (routes: object) => openWarehouse({}, (local) => overTheWire(local, routes));

test("the client's own retry of an accepted job comes back as a conflict, and loads nothing twice", async () => {
  const { local, load, ids } = await withRoutes({
    async "POST /jobs"({ body }: { body: never }): Promise<never> {
      await local.insertJob(body);
      throw warehouseError("backendError", "The reply was lost.");
    },
  });
  await refused(load("t", [{ id: 1 }]), "conflict", "duplicate");
  expect(await ids("t")).toEqual([1]);
});

test("a job with warnings is given as it is", async () => {
  const status = { state: "DONE", errors: [{ reason: "invalid", message: "A row was skipped." }] };
  const { load } = await withRoutes({ "POST /jobs": async () => ({ status }) });
  expect(await load("t", [])).toEqual({ status });
});

test("a denial, or a reply that is not BigQuery's, is never taken for absence", async () => {
  const { warehouse } = await withRoutes({
    "GET /jobs/:jobId": () => Promise.reject(warehouseError("accessDenied", "No.")),
  });
  await refused(warehouse.getJob({ projectId: PROJECT, jobId: "a" }), "rejected", "accessDenied");
  for (const [status, body, kind] of [
    [404, "<html>Not here</html>", "rejected"],
    [200, "", "transient"],
  ] as const) {
    const server = await serveLoopback((_, reply) => void reply.writeHead(status).end(body));
    onTestFinished(() => server.close());
    await failsAs(kind, portsAt({ bigquery: server.url }).warehouse.getTable(ref("t")));
  }
});

test("a query is awaited and paged in its job's location", async () => {
  const jobReference = { projectId: PROJECT, jobId: "q", location: "asia-east1" };
  const page = { jobReference, jobComplete: true, schema: { fields: [{ name: "n", type: "FLOAT" }] } };
  const pages: Record<string, object> = {
    first: { ...page, rows: [{ f: [{ v: "1.0E10" }] }], pageToken: "empty" },
    empty: { ...page, pageToken: "last" },
    last: { ...page, rows: [{ f: [{ v: null }] }] },
  };
  const { warehouse } = await withRoutes({
    "POST /queries": async () => ({ jobReference, jobComplete: false }),
    async "GET /queries/:jobId"({ query }: { query: URLSearchParams }) {
      if (query.get("location") !== jobReference.location) throw warehouseError("notFound", "Not found: Job q");
      return pages[query.get("pageToken") ?? "first"];
    },
  });
  expect((await warehouse.query(PROJECT, "SELECT n")).rows).toEqual([{ n: 1e10 }, { n: null }]);
});

test("listings are followed past empty pages", async () => {
  const { warehouse, load } = await withRoutes({
    "GET /datasets/:datasetId/tables": async ({ query }: { query: URLSearchParams }) =>
      query.has("pageToken")
        ? { tables: ["gone", "t"].map((id) => ({ tableReference: ref(id) })) }
        : { nextPageToken: "2" },
  });
  await load("t", [{ id: 1 }]);
  expect(await warehouse.listTables(PROJECT)).toMatchObject([{ tableReference: ref("t"), numRows: "1" }]);
});
