import { coGroupByKey, fromFiles, jsonl, pipeline, toFiles } from "weirflow";
import { orders } from "./orders.ts";

export default pipeline("join", (p, { data, out }) => {
  const customers = p.read(fromFiles(`${data}/customers/*.jsonl`, jsonl<{ customer: string; segment: string }>()));
  coGroupByKey({
    orders: orders(p, data).keyBy((order) => order.customer),
    customers: customers.keyBy((customer) => customer.customer),
  })
    .flatMap(function* ([, group]) {
      for (const { segment } of group.customers)
        for (const { id, amount } of group.orders) yield { id, amount, segment };
    })
    .write(toFiles(`${out}/join`, jsonl()));
});
