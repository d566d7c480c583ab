/** The promises that a bundle's async steps have outstanding. */
export class AsyncCalls {
  #pending = 0;
  #onSettled: (() => void) | undefined;
  #failure: { error: unknown } | undefined;

  get areSettled(): boolean {
    return this.#pending === 0 && !this.#failure;
  }

  /** `call` must deal with the user's errors itself. Any that is left fails the bundle. */
  track(call: PromiseLike<unknown>): void {
    this.#pending++;
    const settled = (): void => {
      this.#pending--;
      this.#onSettled?.();
    };
    call.then(settled, (error: unknown) => {
      this.#failure ??= { error };
      settled();
    });
  }

  /** Waits for them all, and for those that they start, running `meanwhile` as results come in. */
  async settle(meanwhile: () => Promise<void>): Promise<void> {
    while (this.#pending > 0 && !this.#failure) {
      await new Promise<void>((resolve) => (this.#onSettled = resolve));
      if (this.#pending > 0) await meanwhile();
    }
    if (this.#failure) throw this.#failure.error;
  }
}
