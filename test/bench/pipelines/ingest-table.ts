import { pipeline, toBigQuery } from "weirflow";
import { ORDER, paidOrders } from "./orders.ts";

export default pipeline("ingest-table", (p, { data }) => {
  paidOrders(p, data).write(toBigQuery("bench.orders", { schema: `${ORDER},total:FLOAT64` }));
});
