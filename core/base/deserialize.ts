import v8 from "node:v8";

/** Jest runs code in a context of its own, where a Date that V8 deserialises is not `instanceof Date`. */
const IS_IN_OTHER_CONTEXT = !(v8.deserialize(v8.serialize({})) instanceof Object);

/** As V8's, but what it makes belongs to the classes that this code sees. */
export function deserialize(bytes: Uint8Array): unknown {
  const value: unknown = v8.deserialize(bytes);
  if (IS_IN_OTHER_CONTEXT) adopt(value);
  return value;
}

/** Gives each built-in object from another context the prototype of the same name in this one. */
export function adopt(value: unknown): void {
  if (typeof value !== "object" || value === null || value instanceof Object || ArrayBuffer.isView(value)) return;
  const { name } = (Object.getPrototypeOf(value) as object).constructor;
  const adopted: unknown = Object.setPrototypeOf(value, globalThis[name as "Object"].prototype);
  const isCollection = adopted instanceof Map || adopted instanceof Set;
  for (const item of isCollection ? [...adopted.entries()].flat() : Object.values(value)) adopt(item);
}
