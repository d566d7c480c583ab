import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";

export interface Emulators {
  /** Each is `host:port`. */
  pubsub: string;
  firestore: string;
  /** Stops those that were started here, and leaves alone any that were running already. */
  close(): Promise<void>;
}

interface Emulator {
  title: string;
  variable: string;
  /** The `gcloud` component, which is also its folder under the SDK's `platform`. */
  component: string;
  jarFolder: string;
  javaArguments(jar: string): string[];
  ready: RegExp;
}

const PUBSUB: Emulator = {
  title: "Pub/Sub",
  variable: "PUBSUB_EMULATOR_HOST",
  component: "pubsub-emulator",
  jarFolder: "lib",
  javaArguments: (jar) => ["-jar", jar],
  ready: /Server started/,
};

const FIRESTORE: Emulator = {
  title: "Firestore",
  variable: "FIRESTORE_EMULATOR_HOST",
  component: "cloud-firestore-emulator",
  jarFolder: "",
  javaArguments: (jar) => ["-cp", jar, "com.google.cloud.datastore.emulator.firestore.CloudFirestore", "start"],
  ready: /now running/,
};

/** The emulators do little work, so a quick start matters more than optimised code. */
const JAVA_OPTIONS = ["-Duser.language=en", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

function onPath(program: string): string | undefined {
  const names = process.platform === "win32" ? [`${program}.exe`, `${program}.cmd`] : [program];
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
}

function jarOf({ component, jarFolder }: Emulator): string | undefined {
  const gcloud = onPath("gcloud");
  const folder = gcloud && join(dirname(realpathSync(gcloud)), "..", "platform", component, jarFolder);
  if (!folder || !existsSync(folder)) return undefined;
  const jar = readdirSync(folder).find((name) => /^cloud-.*emulator.*\.jar$/.test(name));
  return jar && join(folder, jar);
}

/** What this machine lacks to run the emulators and how to get it, or undefined if it lacks nothing. */
export function missingForEmulators(): string | undefined {
  const toStart = [PUBSUB, FIRESTORE].filter(({ variable }) => !process.env[variable]);
  const absent = toStart.find((emulator) => !jarOf(emulator));
  if (absent) {
    const { title, component, variable } = absent;
    return `Google's ${title} emulator: run "gcloud components install ${component}", or set ${variable} to one that is running`;
  }
  return toStart.length > 0 && !onPath("java") ? "Java on the PATH, to run Google's emulators" : undefined;
}

/** Uses the emulators that PUBSUB_EMULATOR_HOST and FIRESTORE_EMULATOR_HOST name, and starts the others on loopback. */
export async function startEmulators(): Promise<Emulators> {
  const missing = missingForEmulators();
  if (missing) throw new WeirflowError("failed", `--emulators needs ${missing}.`);
  const stops: (() => Promise<unknown>)[] = [];
  const close = async (): Promise<void> => void (await Promise.all(stops.map((stop) => stop())));
  const hosts = [PUBSUB, FIRESTORE].map(async (each) => process.env[each.variable] || launch(each, stops));
  await Promise.allSettled(hosts);
  try {
    return { pubsub: await hosts[0], firestore: await hosts[1], close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function launch(emulator: Emulator, stops: (() => Promise<unknown>)[]): Promise<string> {
  const port = await freePort();
  const address = ["--host=127.0.0.1", `--port=${port}`];
  const java = spawn("java", [...JAVA_OPTIONS, ...emulator.javaArguments(jarOf(emulator)!), ...address]);
  const kill = (): boolean => java.kill("SIGKILL");
  const ended = new Promise((resolve) => java.on("close", resolve).on("error", resolve));
  process.on("exit", kill);
  stops.push(() => (kill(), ended.then(() => process.off("exit", kill))));
  let output = "";
  return new Promise((resolve, reject) => {
    const listen = (chunk: Buffer): void => {
      output = (output + chunk.toString()).slice(-2000);
      if (emulator.ready.test(output)) resolve(`127.0.0.1:${port}`);
    };
    java.stdout.on("data", listen);
    java.stderr.on("data", listen);
    void ended.then(() =>
      reject(new WeirflowError("failed", `The ${emulator.title} emulator did not start:\n${output}`)),
    );
  });
}

export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
