// Preloaded into a timed process, to note its peak resident memory in KiB.
if (process.getBuiltinModule("node:worker_threads").isMainThread) {
  const { writeFileSync } = process.getBuiltinModule("node:fs");
  process.on("exit", () => writeFileSync(process.env.PEAK_FILE, String(process.resourceUsage().maxRSS)));
}
