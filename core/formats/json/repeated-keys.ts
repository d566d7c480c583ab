import { parse } from "lossless-json";
import { preview } from "../../base/errors.ts";
import { badRow } from "../bad-input.ts";

const [SPACE, QUOTE, BACKSLASH] = [32, 34, 92];

/** Never fewer than the keys in the text, and more only if a string starts with a colon or holds `\\":`. */
function keysWritten(text: string): number {
  let count = 0;
  for (let colon = text.indexOf(":"); colon >= 0; colon = text.indexOf(":", colon + 1)) {
    let at = colon - 1;
    while (text.charCodeAt(at) <= SPACE) at--;
    if (text.charCodeAt(at) !== QUOTE) continue;
    if (text.charCodeAt(at - 1) !== BACKSLASH || text.charCodeAt(at - 2) === BACKSLASH) count++;
  }
  return count;
}

function keysKept(value: object): number {
  let count = 0;
  if (Array.isArray(value)) {
    for (const item of value as unknown[]) if (typeof item === "object" && item !== null) count += keysKept(item);
    return count;
  }
  for (const key in value) {
    const member = (value as Record<string, unknown>)[key];
    count += typeof member === "object" && member !== null ? 1 + keysKept(member) : 1;
  }
  return count;
}

/** For lossless-json, which calls it only if the two values differ. */
export function refuseRepeatedKey({ key }: { key: string }): never {
  throw badRow(`The row has the key ${preview(key)} twice in one object, with different values. Rename or remove one.`);
}

/** `JSON.parse`, except that it refuses to drop the earlier value of a repeated key. Counting finds the few suspects. */
export function parseKeepingAll(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (typeof value === "object" && value !== null && keysWritten(text) !== keysKept(value))
    parse(text, null, { onDuplicateKey: refuseRepeatedKey });
  return value;
}
