// Once any flag has changed, V8 refuses all bytecode, Node's too, which doubles a thread's boot. Hence the timing here.
import { setFlagsFromString } from "node:v8";

/** About how long a new thread takes to read its flags. If they are restored too soon, it only runs a little slower. */
const FLAGS_READ_MS = 10;

/** Each with V8's own setting. */
const FLAGS_FOR_BUSY_CORES = [
  // Compiling in the background would only keep a thread in slow code for longer.
  ["--no-concurrent-recompilation", "--concurrent-recompilation"],
  // A full collection of a heap this small frees little, and throws compiled code away.
  ["--initial-old-space-size=64", "--initial-old-space-size=0"],
];

/** For threads that leave no core to spare. */
export function startOnBusyCores<Threads>(start: () => Threads): Threads {
  for (const [flag] of FLAGS_FOR_BUSY_CORES) setFlagsFromString(flag);
  const threads = start();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FLAGS_READ_MS);
  for (const [, restored] of FLAGS_FOR_BUSY_CORES) setFlagsFromString(restored);
  return threads;
}

/** Call it once the threads have started. */
export function tuneForRows(): void {
  // V8 would let each thread's garbage grow to four times what is live,
  setFlagsFromString("--heap-growing-percent=60");
  // wake helpers for each small collection on cores that are busy already,
  setFlagsFromString("--no-parallel-scavenge");
  // mark in small steps, which shortens pauses that nobody waits on and slows all the code between them,
  setFlagsFromString("--no-incremental-marking");
  // and learn nothing from a function's first calls, so that it must compile again when it next meets what those met.
  setFlagsFromString("--no-lazy-feedback-allocation");
}
