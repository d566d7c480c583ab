/** A port that is opened on its first call. Each of its methods must return a promise. */
export function lazyPort<Port extends object>(open: () => Promise<Port>): Port {
  let opening: Promise<Port> | undefined;
  const call =
    (method: string | symbol) =>
    async (...args: unknown[]): Promise<unknown> => {
      const port = await (opening ??= open());
      return Reflect.apply(port[method as keyof Port] as () => unknown, port, args) as unknown;
    };
  // Without the exception for `then`, awaiting the port itself would call it.
  return new Proxy({} as Port, { get: (_, method) => (method === "then" ? undefined : call(method)) });
}
