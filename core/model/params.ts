import { WeirflowError } from "../base/errors.ts";

/** The values given with `--param`. Reading one that was not given is an error. */
export type Params = Readonly<Record<string, string>>;

/** No row is to blame for it, even if a callback meets it. So it stops the task, and sets nothing aside. */
export class MissingParamError extends WeirflowError {
  constructor(name: string) {
    super("usage", `The pipeline reads params.${name}. Give it with --param ${name}=VALUE.`);
  }
}

/** Whether the error that was stored with a run or a parked task is a `MissingParamError`. */
export function isMissingParam(error: string | undefined): boolean {
  return /The pipeline reads params\.(.+)\. Give it with --param \1=VALUE\./.test(error ?? "");
}

export function strictParams(params: Params): Params {
  return new Proxy(params, {
    get(given, name) {
      if (typeof name === "symbol" || name in given || name === "toJSON") return Reflect.get(given, name) as unknown;
      throw new MissingParamError(name);
    },
  });
}
