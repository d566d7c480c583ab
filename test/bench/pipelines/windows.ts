import { combiners, fixedWindows, fromFiles, jsonl, pipeline, toFiles } from "weirflow";

export default pipeline("windows", (p, { data, out }) => {
  p.read(fromFiles(`${data}/events/*.jsonl`, jsonl<{ user: string; at: number; bytes: number }>()))
    .withTimestamps((event) => event.at)
    .windowInto(fixedWindows("1h"))
    .map((event) => [event.user, event.bytes])
    .combinePerKey(combiners.sum)
    .map(([user, bytes], { window }) => ({ user, start: window.start, bytes }))
    .write(toFiles(`${out}/windows`, jsonl()));
});
