import { type Ports, systemClock } from "../index.ts";
import { lazyPort } from "../lazy.ts";
import { GoogleObjects } from "./storage/index.ts";

/** Emulators or local fronts to use in place of the services. Storage and BigQuery take a URL, the others `host:port`. */
export interface Endpoints {
  storage?: string;
  bigquery?: string;
  /** The Storage Read and Write APIs, which speak gRPC. */
  bigqueryStorage?: string;
  pubsub?: string;
  firestore?: string;
}

export interface GooglePlace {
  projectId: string;
  namespace: string;
  /** Default `(default)`. */
  firestoreDatabase?: string;
  endpoints?: Endpoints;
}

export interface GooglePorts extends Ports {
  close(): Promise<void>;
}

/** The ports on Google's own clients. Each client is imported on first use, so a function pays only for those it needs. */
export function googlePorts({ projectId, namespace, firestoreDatabase, endpoints = {} }: GooglePlace): GooglePorts {
  // The clients obey these variables in any case. Knowing of them here keeps the clients from looking for credentials.
  const pubsub = endpoints.pubsub ?? (process.env.PUBSUB_EMULATOR_HOST || undefined);
  const firestore = endpoints.firestore ?? (process.env.FIRESTORE_EMULATOR_HOST || undefined);
  const opened: { close(): Promise<void> }[] = [];
  const closable = <Port extends (typeof opened)[number]>(open: () => Promise<Port>): Port =>
    lazyPort(async () => {
      const port = await open();
      opened.push(port);
      return port;
    });
  return {
    clock: systemClock,
    objects: new GoogleObjects({ projectId, endpoint: endpoints.storage }),
    messages: closable(async () => (await import("./pubsub.ts")).googleMessages({ projectId, endpoint: pubsub })),
    documents: closable(async () => {
      const { googleDocuments } = await import("./firestore.ts");
      return googleDocuments({ projectId, namespace, databaseId: firestoreDatabase, endpoint: firestore });
    }),
    warehouse: closable(async () => {
      const { googleWarehouse } = await import("./bigquery/index.ts");
      return googleWarehouse({ projectId, endpoint: endpoints.bigquery, storageEndpoint: endpoints.bigqueryStorage });
    }),
    close: async () => void (await Promise.all(opened.splice(0).map((port) => port.close()))),
  };
}
