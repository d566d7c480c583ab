/** How many outputs steps may multiply their input into between two chances to write them out. */
const MAX_UNWRITTEN_OUTPUTS = 100_000;

/** Work that steps have put off until the bundle has written out what it holds. */
export class Backlog {
  #outputs = 0;
  readonly #jobs: { rank: number; run: () => void }[] = [];

  get isFull(): boolean {
    return this.#outputs > MAX_UNWRITTEN_OUTPUTS;
  }

  noteOutputs(count: number): void {
    this.#outputs += count;
  }

  /** The highest rank runs first, so that later steps empty before earlier ones fill them again. */
  later(rank: number, run: () => void): void {
    this.#jobs.splice(this.#jobs.findLastIndex((job) => job.rank <= rank) + 1, 0, { rank, run });
  }

  /** Called once all has been written. Runs one job, and says whether there was one. */
  resume(): boolean {
    this.#outputs = 0;
    const job = this.#jobs.pop();
    job?.run();
    return job !== undefined;
  }
}
