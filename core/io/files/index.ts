export { fromFiles } from "./from-files.ts";
export { toFiles } from "./to-files.ts";
export { watchFiles, type WatchOptions } from "./watch-files.ts";
