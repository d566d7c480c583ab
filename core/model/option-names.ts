import { ANYTHING, checkOptions } from "../base/option-rules.ts";

const NAMING = ["name", "displayData"];
const PER_ELEMENT = [...NAMING, "sides", "concurrency"];
const GROUPING = [...NAMING, "partitions"];
const COMBINING = [...NAMING, "sides", "fanOut"];
const VIEWING = [...NAMING, "refresh"];
const TESTING = ["params", "files", "tables", "thenWait", "simulate", "check"];

const OPTION_NAMES = {
  read: NAMING,
  map: PER_ELEMENT,
  flatMap: PER_ELEMENT,
  filter: PER_ELEMENT,
  keyBy: PER_ELEMENT,
  withTimestamps: PER_ELEMENT,
  partition: PER_ELEMENT,
  parDo: [...PER_ELEMENT, "outputs"],
  splittableParDo: [...NAMING, "sides", "unbounded"],
  statefulParDo: GROUPING,
  windowInto: [...NAMING, "trigger", "accumulation", "allowedLateness", "timestampCombiner", "allowUnsafeTrigger"],
  groupByKey: GROUPING,
  coGroupByKey: GROUPING,
  combinePerKey: [...COMBINING, "partitions"],
  combineValues: PER_ELEMENT,
  combineGlobally: [...COMBINING, "withoutDefaults"],
  combineGloballyAsSingleton: VIEWING,
  distinct: [...GROUPING, "by"],
  reshuffle: NAMING,
  asSingleton: [...VIEWING, "default"],
  asArray: VIEWING,
  asMap: VIEWING,
  asMultimap: VIEWING,
  write: NAMING,
  pipeline: ["maxBadRows"],
  windows: ["offset"],
  afterWatermark: ["early", "late"],
  fromFiles: ["allowEmpty"],
  watchFiles: ["onChange", "onBadRow", "since", "waitFor", "archiveTo", "silentAfter", "watermarkDelay"],
  fromPubSub: ["dropRepeatsFor", "idAttribute", "watermarkDelay"],
  toPubSub: ["data", "attributes"],
  apply: ["name"],
  elementsOf: TESTING,
  runPipeline: [...TESTING, "streams", "collect"],
};

/** Gives `options` back, unless one of them is misspelt or belongs to something else. */
export function known<Options extends object | undefined>(owner: keyof typeof OPTION_NAMES, options: Options): Options {
  if (options !== undefined)
    checkOptions(owner, options, Object.fromEntries(OPTION_NAMES[owner].map((name) => [name, ANYTHING])));
  return options;
}
