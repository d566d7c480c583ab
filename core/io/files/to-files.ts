import { invalidPipeline } from "../../base/errors.ts";
import type { WritableFormat } from "../../formats/format.ts";
import type { Delivery } from "../../runtime/protocol/delivery.ts";
import type { Staged } from "../../runtime/protocol/staging.ts";
import type { Sink } from "../../runtime/sink.ts";
import { toUri } from "./glob.ts";
import { StagedText } from "./staged-text.ts";

export const FILES_SINK = "toFiles";

/** What the sink's actor is told. It stands alone, so that a redeploy cannot change where a staged file goes. */
export interface FileToPublish {
  prefix: string;
  extension: string;
  /** Missing in the one that starts a bounded run. */
  file?: Staged & { rows: number };
  /** The file that its rows came from, if they have passed no shuffle. */
  source?: { uri: string; generation: string };
}

/**
 * Writes files that start with `prefix`, and shows each only once it is finished. A bounded run names them
 * `PREFIX-00000-of-00004.EXT`, in place of those of the run before.
 */
export function toFiles<T>(prefix: string, format: WritableFormat<T>): Sink<T, void> & { prefix: string } {
  if (typeof format?.openEncoder !== "function")
    throw invalidPipeline("toFiles writes jsonl(), csv() or lines(). Give one after the prefix.");
  const uri = toUri(prefix, FILES_SINK).replace(/^gs:\/\/[^/]+$/, "$&/");
  const target: FileToPublish = { prefix: uri.endsWith("/") ? `${uri}part` : uri, extension: format.extension };
  const label = `${FILES_SINK} ${target.prefix}-*.${format.extension}`;
  const deliver = (laneKey: string, item: FileToPublish): Delivery[] => [{ laneKey, actor: "files", items: [item] }];
  let isBounded = false;
  return {
    kind: FILES_SINK,
    get overwrites() {
      return isBounded;
    },
    label,
    prefix: target.prefix,
    needs: [{ to: "write-files", at: prefix }],
    check(node, graph) {
      isBounded = node.traits.bounded;
      if (!graph.nodes.some((other) => other !== node && other.label === label)) return;
      throw invalidPipeline(
        `Two steps write to ${target.prefix}, and would replace each other's files. Flatten their inputs, or give each its own prefix.`,
      );
    },
    initialDeliveries: (lane) => deliver(lane.key, target),
    open(bundle, lane) {
      const encode = format.openEncoder();
      const { writeBytes } = format;
      const read = bundle.origin?.file;
      const source = read && { uri: read.uri, generation: read.generation };
      let text: StagedText | undefined;
      return {
        push(value, at) {
          text ??= new StagedText(bundle.staging.create(format.extension));
          try {
            if (writeBytes) text.writeRow(value, writeBytes);
            else text.addRow(encode(value));
          } catch (error) {
            bundle.reject(lane.node.name, error, value, at);
          }
        },
        flush: async () => text?.flush(),
        finish: async () => (text?.rows ? deliver(lane.key, { ...target, source, file: await text.close() }) : []),
      };
    },
    result() {},
  };
}
