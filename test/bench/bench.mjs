// Usage: npm run bench -- [speed] [scale] [width] [cost] [--rows N] [--seed N] [--repeats N] [--only TEXT]
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string", default: "1000000" },
    seed: { type: "string", default: "1" },
    repeats: { type: "string", default: "2" },
    only: { type: "string", default: "" },
  },
});
const options = {
  rows: Number(values.rows),
  seed: Number(values.seed),
  repeats: Number(values.repeats),
  only: values.only,
};

console.log(`Node ${process.version} on ${availableParallelism()} cores (${cpus()[0].model})\n`);
for (const suite of positionals.length > 0 ? positionals : ["speed"])
  await (await import(`./${suite}.mjs`))[suite](options);
