import { digest } from "../../base/hash.ts";
import type { Documents, Write } from "../../ports/documents.ts";
import { documentPages } from "../../ports/documents.ts";
import { parseRecord, recordWrite } from "../../runtime/protocol/records.ts";
import type { ReadSummary } from "../../runtime/source.ts";

/** A lasting note of what happened to one version of a file. It is written in the commit that made it true. */
export type Receipt = { uri: string; generation: string; checksum?: string; at: number } & (
  | ({ type: "read" } & ReadSummary)
  /** `destinationCreated` is the table's creation time, which tells it from an earlier table of the same name. */
  | { type: "written"; destination: string; destinationCreated?: string; rows: number; jobIds: string[] }
);

/** `unique` tells it from the file's other receipts. */
export function receiptWrite(receipt: Receipt, unique: string): Write {
  const id = `${digest(receipt.uri)}~${receipt.generation}~${receipt.type}~${unique}`;
  return recordWrite("receipts", id, receipt, receipt.type === "read" ? { at: receipt.at } : {});
}

export async function readReceipts(documents: Documents, uri: string): Promise<Receipt[]> {
  const receipts: Receipt[] = [];
  for await (const page of documentPages(documents, "receipts", `${digest(uri)}~`))
    receipts.push(...page.map(parseRecord<Receipt>));
  return receipts.sort((a, b) => a.at - b.at);
}
