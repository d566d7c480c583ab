/** A port that is opened on its first call, and again if that failed. Each of its methods must return a promise. */
export function lazyPort<Port extends object>(open: () => Promise<Port>): Port {
  const opened = onFirstUse(open);
  const call =
    (method: string | symbol) =>
    async (...args: unknown[]): Promise<unknown> => {
      const port = await opened();
      return Reflect.apply(port[method as keyof Port] as () => unknown, port, args) as unknown;
    };
  // Without the exception for `then`, awaiting the port itself would call it.
  return new Proxy({} as Port, { get: (_, method) => (method === "then" ? undefined : call(method)) });
}

/** Remembers the first success of `open`. */
export function onFirstUse<T>(open: () => Promise<T>): () => Promise<T> {
  let opening: Promise<T> | undefined;
  return () =>
    (opening ??= open().catch((error: unknown) => {
      opening = undefined;
      throw error;
    }));
}
