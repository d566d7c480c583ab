import type { ChannelCredentials } from "@grpc/grpc-js";
import type { AuthClient } from "google-auth-library";
import { messageOf } from "../../base/errors.ts";
import { getOrCreate } from "../../base/values.ts";
import { onFirstUse } from "../lazy.ts";
import { ServiceError } from "../service-error.ts";

export interface Connection {
  projectId: string;
  /** An emulator or a local front. With one, no credentials are looked for or sent. */
  endpoint?: string;
}

/** By project. All clients but Cloud Storage's share one, and so one access token. */
const signIns = new Map<string, () => Promise<AuthClient>>();

/**
 * Credentials for a client, found before the client exists. Left to find them itself, a generated client reports
 * their absence as an unhandled rejection, which ends the process.
 */
export async function authClientFor({ projectId, endpoint }: Connection): Promise<AuthClient> {
  if (endpoint !== undefined) return new (await import("google-auth-library")).PassThroughClient();
  return getOrCreate(signIns, projectId, () => onFirstUse(() => signIn(projectId)))();
}

async function signIn(projectId: string): Promise<AuthClient> {
  const { GoogleAuth } = await import("google-auth-library");
  try {
    return await new GoogleAuth({ projectId, scopes: "https://www.googleapis.com/auth/cloud-platform" }).getClient();
  } catch (cause) {
    const advice = 'Outside Google Cloud, run "gcloud auth application-default login".';
    throw new ServiceError("transient", `Cannot sign in to Google Cloud. ${advice} (${messageOf(cause)})`, { cause });
  }
}

/** A client may have its own copy of the auth library, whose classes TypeScript takes for others. */
export type GrpcOptions = {
  projectId: string;
  authClient: never;
  apiEndpoint?: string;
  port?: number;
  sslCreds?: ChannelCredentials;
};

/** The options of one of Google's generated gRPC clients. */
export async function grpcOptions(connection: Connection): Promise<GrpcOptions> {
  const { projectId, endpoint } = connection;
  const options = { projectId, authClient: (await authClientFor(connection)) as never };
  if (endpoint === undefined) return options;
  const { credentials } = await import("@grpc/grpc-js");
  const { hostname, port } = new URL(`http://${hostOf(endpoint)}`);
  return { ...options, apiEndpoint: hostname, port: Number(port || 80), sslCreds: credentials.createInsecure() };
}

/** `host:port`, from that or from a URL. */
export function hostOf(endpoint: string): string {
  return endpoint.replace(/^\w+:\/\/|\/+$/g, "");
}
