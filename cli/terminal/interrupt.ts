/** The user pressed Ctrl-C. Its message says how to go on. */
export class Interrupted extends Error {}

/** Gives up waiting for `work` at the first Ctrl-C, so that the caller can close what it opened. A second one kills. */
export async function interruptible<T>(work: Promise<T>, advice: string): Promise<T> {
  let stop = (): void => {};
  const stopped = new Promise<never>((_, reject) => (stop = () => reject(new Interrupted(advice))));
  process.once("SIGINT", stop);
  try {
    return await Promise.race([work, stopped]);
  } finally {
    process.off("SIGINT", stop);
  }
}
