import { expect, test } from "vitest";
import { describeProgress } from "../../../cli/terminal/progress.ts";

const none = { rowsRead: 0, rowsWritten: 0, filesRead: 0, filesLeft: 0, piecesRead: 0, piecesLeft: 0, hasMore: false };
const reading = { ...none, rowsRead: 50_000, filesRead: 1, filesLeft: 3, piecesRead: 1, piecesLeft: 3 };

test.each([
  [reading, "1 of 4 files, 50,000 rows read, 25,000 rows/s, about 6.0 s left"],
  [{ ...reading, hasMore: true }, "1 of 4 files or more, 50,000 rows read, 25,000 rows/s"],
  [{ ...reading, filesLeft: 0, piecesLeft: 0, rowsWritten: 9 }, "1 of 1 file, 50,000 rows read, 9 written"],
])("after two seconds, %o reads as its line", (now, line) => {
  expect(describeProgress(none, now, 2000)).toBe(line);
});
