import type { Instance } from "./instance.ts";

/** Up to `size` instances, started as they are needed. */
export class InstancePool {
  readonly #start: () => Instance;
  readonly #idle: Instance[] = [];
  readonly #waiting: (() => void)[] = [];
  #free: number;

  constructor(size: number, start: () => Instance) {
    this.#free = size;
    this.#start = start;
  }

  async use<T>(work: (instance: Instance) => Promise<T>): Promise<T> {
    if (this.#free-- <= 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let instance = this.#idle.pop();
    try {
      if (!instance || instance.hasEnded) instance = this.#start();
      return await work(instance);
    } finally {
      if (instance && !instance.hasEnded) this.#idle.push(instance);
      this.#free++;
      this.#waiting.shift()?.();
    }
  }
}
