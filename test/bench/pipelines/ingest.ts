import { jsonl, pipeline, toFiles } from "weirflow";
import { paidOrders } from "./orders.ts";

export default pipeline("ingest", (p, { data, out }) => {
  paidOrders(p, data).write(toFiles(`${out}/ingest`, jsonl()));
});
