import { csv, fromFiles, type Root } from "weirflow";

export const ORDER =
  "id:INT64:REQUIRED,customer:STRING:REQUIRED,country:STRING,amount:FLOAT64:REQUIRED,quantity:INT64:REQUIRED,paid:BOOL,placed_at:TIMESTAMP,note:STRING";

export const orders = (p: Root, data: string) => p.read(fromFiles(`${data}/orders/*.csv`, csv({ schema: ORDER })));

export const paidOrders = (p: Root, data: string) =>
  orders(p, data)
    .filter((order) => order.paid)
    .map((order) => ({ ...order, total: order.amount * order.quantity }));
