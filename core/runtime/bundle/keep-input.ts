// A dead letter holds what its step was given. Code that may change that before it throws has it copied first.
import { copyOf } from "../../base/values.ts";

/** Anything beyond ASCII is taken for a letter, since patterns with Unicode properties are slow to compile. */
const LETTER = String.raw`\w$\x80-\uffff`;
const NAME = String.raw`(?!\d)[${LETTER}]+`;
const NOT_A_MEMBER = String.raw`(?<![${LETTER}#]|(?<!\.\.)\.\s*)`;
const LITERALS = String.raw`(?:[\d\s,.-]|"[^"\\]*"|'[^'\\]*')*`;
const KEYWORDS = "if|for|while|switch|catch|return|throw|typeof|void|async|await|yield|function|else|case|of|in";
const PURE_GLOBALS = String.raw`Number|String|Boolean|BigInt|Date|(?:Range|Type)?Error|parse(?:Int|Float)|isNaN|isFinite|(?:Math|Number|Date)\.\w+|JSON\.(?:parse|stringify)|Object\.(?:keys|values|entries)|Array\.isArray`;
const LOOKUPS = "get|has|includes|indexOf|startsWith|endsWith|test";
const READERS = String.raw`to(?:LowerCase|UpperCase|Fixed|String|ISOString)|trim(?:Start|End)?|pad(?:Start|End)|get(?:UTC\w+|Time)|slice|substring|split|join|at|charAt|charCodeAt|replace(?:All)?`;

/** What looks like a call or an assignment, and cannot change an object that the code was given. */
const HARMLESS = new RegExp(
  [
    String.raw`^(?:async\b\s*)?(?:function\b\s*)?\*?\s*(?:${NAME})?\s*\(`,
    String.raw`${NOT_A_MEMBER}(?:${KEYWORDS}|${PURE_GLOBALS})\s*\(`,
    String.raw`\.(?:${LOOKUPS})\(`,
    String.raw`\.(?:${READERS})\((?=${LITERALS}\))`,
    String.raw`${NOT_A_MEMBER}(?:const|let|var)\s*[{[][\w$\s,:]*[}\]]\s*=`,
    String.raw`${NOT_A_MEMBER}${NAME}(?:\s*[-+*/%]?=(?![=>])|\+\+|--)`,
  ].join("|"),
  "g",
);
const CALL_OR_WRITE =
  /[\w$\x80-\uffff)\].]\s*\(|(?<![=!<>])=(?![=>])|<<=|>>=|\+\+|--|\b(?:delete|new\s+[a-z_$])|\[native code\]|\/\/|\/\*(?! @__PURE__)/;

const verdicts = new WeakMap<object, boolean>();

/** Judged from its source, and true in any doubt: all assignments to a member count, and all calls that are not known. */
export function mayChangeInput(code: unknown): boolean {
  if (typeof code !== "function") return code !== undefined;
  let verdict = verdicts.get(code);
  if (verdict === undefined) {
    verdict = CALL_OR_WRITE.test(Function.prototype.toString.call(code).replace(HARMLESS, ";"));
    verdicts.set(code, verdict);
  }
  return verdict;
}

/** A copy to set aside if the call fails. */
export function keepInput<T>(value: T): T {
  try {
    return copyOf(value);
  } catch {
    // It contains itself, so no letter could hold it.
    return value;
  }
}
