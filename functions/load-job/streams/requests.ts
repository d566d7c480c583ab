import type { StagedRow, StreamItem, StreamTarget } from "../../../core/bigquery/streaming/stream-items.ts";
import type { Objects } from "../../../core/ports/objects.ts";
import { readFrames } from "../../../core/runtime/protocol/blocks.ts";
import type { Origin } from "../../../core/runtime/source.ts";

/** An item of a sealed batch. */
export interface Part extends StreamItem {
  origin?: Origin;
}

export interface NumberedRow extends StagedRow {
  /** Its place in the batch. */
  position: number;
  part: Part;
}

export interface Request {
  target: StreamTarget;
  rows: NumberedRow[];
}

export interface RequestLimits {
  rows: number;
  bytes: number;
}

/** What an insert ID, a null and the quoting of a number can add to a row, for each column and once more. */
const OVERHEAD_BYTES = 16;

/**
 * Cuts a batch into requests, from the row at `from`. The cuts depend on nothing but the rows, so an attempt that
 * starts again at one of them sends the very same requests.
 */
export async function* requestsOf(
  objects: Objects,
  parts: Part[],
  from: number,
  limits: RequestLimits,
): AsyncGenerator<Request> {
  let request: Request | undefined;
  let requestSchema = "";
  let bytes = 0;
  let position = 0;
  for (const part of parts) {
    if (!part.block || position + part.rows <= from) {
      position += part.rows;
      continue;
    }
    const schema = JSON.stringify(part.target.schema);
    const overhead = schema.length / 2 + OVERHEAD_BYTES;
    for await (const frame of readFrames<StagedRow>(objects, part.block)) {
      for (const { json, line, element } of frame) {
        if (position++ < from) continue;
        const rowBytes = Buffer.byteLength(json) + overhead;
        if (
          !request ||
          schema !== requestSchema ||
          request.rows.length === limits.rows ||
          bytes + rowBytes > limits.bytes
        ) {
          if (request) yield request;
          request = { target: part.target, rows: [] };
          requestSchema = schema;
          bytes = 0;
        }
        request.rows.push({ json, line, element, position: position - 1, part });
        bytes += rowBytes;
      }
    }
  }
  if (request) yield request;
}
