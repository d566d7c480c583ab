import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { requiringLate } from "../../../cli/build/cold-start/late-requires.ts";

/** What the code requires as it loads, then what its `use` gives, and what has been required by then. */
function load(code: string) {
  const required: string[] = [];
  const exports = { use: (): unknown => undefined };
  const require = (name: string) => (required.push(name), { name, Map, inner: { name } });
  runInNewContext(requiringLate(code), { require, exports, __importStar: (module: object) => ({ ...module }) });
  return { atLoad: required.join(), result: exports.use(), afterUse: required.join() };
}

test.for([
  [
    'const a = require("a"), b = require("b"); exports.use = () => a.name + a.name; exports.other = () => b.name;',
    "aa",
  ],
  ['const a = __importStar(require("a")); exports.use = () => new a.Map([[1, a.name]]).get(1);', "a"],
  ['const a = require("a"); var Inner = a.inner; exports.use = () => `Inner.${Inner.name} a.name`;', "Inner.a a.name"],
  ['const a = require("a"); const o = { ["a"]: { b: 1 } }; exports.use = () => o.a.b + o?.a.b + a.name;', "2a"],
])("%s requires only what it reads, once", ([code, result]) => {
  expect(load(code)).toEqual({ atLoad: "", result, afterUse: "a" });
});

test.for([
  'exports.a = require("a"); exports.b = require("b");',
  'const a = __importStar(require("a")), b = require("b"); exports.a = a; exports.b = b;',
  'const a = require("a"); exports.a = a.inner; exports.b = require("b"); exports.b = 1; exports.b++;',
  `exports.a = require("a"); exports.b = require("b"); const existingExports = exports, module = { exports: class {} };
   module.exports = Object.assign(module.exports, existingExports); exports.use = () => module.exports.a.name;`,
])("%s requires only the export that is read", (code) => {
  expect(load(`exports.use = () => exports.a.name; ${code}`)).toEqual({ atLoad: "", result: "a", afterUse: "a" });
});

test.for([
  ['require("a"); exports.use = () => "a";', "for its effects"],
  ['const a = require("a"); exports.use = () => "a";', "and never read"],
  ['const a = require("a"); exports.use = () => ({ a })["a"].name;', "and passed on"],
  ['const a = require("a"); exports.use = () => ((a) => a.name)({ name: a.name });', "under a name that is used twice"],
])("%s is still required at once: it is loaded %s", ([code]) => {
  expect(load(code)).toEqual({ atLoad: "a", result: "a", afterUse: "a" });
});
