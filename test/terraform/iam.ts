// A model of IAM: the permissions in each role and those that each call takes, after Google's references.
import type { Ports } from "../../core/ports/index.ts";
import { topicPath } from "../../core/ports/messages.ts";
import { parseObjectUri } from "../../core/ports/objects.ts";
import { tableOfPath } from "../../core/ports/streams.ts";
import type { Job } from "../../core/ports/warehouse.ts";
import type { Resources } from "./tools.ts";

const METADATA = ["datasets.get", "tables.get", "tables.list"];
const TABLE_DATA = [...METADATA, "tables.getData", "tables.export"];

const ROLES = {
  "roles/bigquery.dataEditor": [...TABLE_DATA, "tables.create", "tables.delete", "tables.update", "tables.updateData"],
  "roles/bigquery.dataViewer": TABLE_DATA,
  "roles/bigquery.jobUser": ["jobs.create"],
  "roles/bigquery.metadataViewer": METADATA,
  "roles/bigquery.readSessionUser": ["readsessions.create", "readsessions.getData"],
  "roles/datastore.user": ["entities.get", "entities.list", "entities.write"],
  "roles/pubsub.publisher": ["topics.publish"],
  "roles/storage.legacyBucketReader": ["buckets.get", "objects.list"],
  "roles/storage.objectUser": ["objects.create", "objects.delete", "objects.get", "objects.list"],
  "roles/storage.objectViewer": ["objects.get", "objects.list"],
};

/** Each is a permission and the resource that it is on. */
export function permissionsOf(resources: Resources, email: string) {
  const grants = (type: string, resourceOf: (grant) => string) =>
    resources(type)
      .filter((grant) => grant.member === `serviceAccount:${email}` || grant.user_by_email === email)
      .flatMap((grant) => ROLES[grant.role].map((permission) => `${permission} ${resourceOf(grant)}`));
  return new Set<string>([
    ...grants("google_storage_bucket_iam_member", ({ bucket }) => bucket),
    ...grants("google_bigquery_dataset_access", ({ project, dataset_id }) => `${project}:${dataset_id}`),
    ...grants("google_pubsub_topic_iam_member", ({ project, topic }) => topicPath(project, topic)),
    ...grants("google_project_iam_member", ({ project, condition }) =>
      condition.length > 0 ? /^resource.name == "(.*)"$/.exec(condition[0].expression)![1] : project,
    ),
  ]);
}

const onBucket = (uri: string, ...permissions: string[]) =>
  permissions.map((each) => `${each} ${parseObjectUri(uri)!.bucket}`);
const onDataset = ({ projectId, datasetId }, ...permissions: string[]) =>
  permissions.map((each) => `${each} ${projectId}:${datasetId}`);
const toWrite = (table) => onDataset(table, "tables.create", "tables.update", "tables.updateData");

function forJob(
  { jobReference: { projectId }, configuration: { load, copy, extract, query } }: Job,
  datasets: string[],
) {
  const needed = [`jobs.create ${projectId}`];
  if (load)
    needed.push(
      ...toWrite(load.destinationTable),
      ...load.sourceUris.flatMap((uri) => onBucket(uri, "buckets.get", "objects.get")),
    );
  if (copy)
    needed.push(
      ...toWrite(copy.destinationTable),
      ...copy.sourceTables.flatMap((table) => onDataset(table, "tables.getData")),
    );
  if (extract)
    needed.push(
      ...onDataset(extract.sourceTable, "tables.export"),
      ...onBucket(extract.destinationUris[0], "objects.create", "objects.delete"),
    );
  if (query?.destinationTable) needed.push(...toWrite(query.destinationTable));
  for (const statement of query?.query.split(";") ?? []) {
    // A statement that changes a table names it before any other.
    const named = statement.match(/\w+(?=["`]?\.)/g)?.filter((word) => datasets.includes(word)) ?? [];
    needed.push(...named.flatMap((datasetId) => onDataset({ projectId, datasetId }, "tables.getData")));
    if (named.length > 0 && /\b(CREATE|DELETE|INSERT|MERGE|UPDATE)\b/.test(statement))
      needed.push(...toWrite({ projectId, datasetId: named[0] }));
  }
  return needed;
}

type Calls = { [Port in Exclude<keyof Ports, "clock">]: { [Method in keyof Ports[Port]]?: (...args) => string[] } };

/** What each call on a port takes. `datasets` are those that SQL may name. */
export function permissionsForCalls({ projectId, firestoreDatabase }, datasets: string[]): Calls {
  const database = `projects/${projectId}/databases/${firestoreDatabase}`;
  const onStream = (stream: string) => onDataset(tableOfPath(stream), "tables.updateData");
  return {
    documents: {
      get: () => [`entities.get ${database}`],
      list: () => [`entities.list ${database}`],
      commit: () => [`entities.write ${database}`],
    },
    messages: { publish: (topic) => [`topics.publish ${topicPath(projectId, topic)}`] },
    objects: {
      stat: (uri) => onBucket(uri, "objects.get"),
      checksum: (uri) => onBucket(uri, "objects.get"),
      read: (uri) => onBucket(uri, "objects.get"),
      list: (prefix) => onBucket(prefix, "objects.list"),
      create: (uri) => onBucket(uri, "objects.create", "objects.get"),
      copy: (from, to) => [...onBucket(from, "objects.get"), ...onBucket(to, "objects.create", "objects.delete")],
      delete: (uri) => onBucket(uri, "objects.delete"),
    },
    warehouse: {
      insertJob: (job) => forJob(job, datasets),
      getJob: (reference) => [`jobs.create ${reference.projectId}`],
      getDataset: (dataset) => onDataset(dataset, "datasets.get"),
      getTable: (table) => onDataset(table, "tables.get"),
      insertTable: (table) => onDataset(table.tableReference, "tables.create"),
      patchTable: (table) => onDataset(table.tableReference, "tables.update"),
      deleteTable: (table) => onDataset(table, "tables.delete"),
      listRows: (table) => onDataset(table, "tables.getData"),
      insertAll: (table) => onDataset(table, "tables.updateData"),
      createWriteStream: (table) => onDataset(table, "tables.updateData"),
      appendRows: ({ stream }) => onStream(stream),
      finalizeWriteStream: onStream,
      commitWriteStream: onStream,
      createReadSession: ({ table, billingProjectId }) => [
        `readsessions.create ${billingProjectId}`,
        ...onDataset(table, "tables.getData"),
      ],
      readRows: () => [`readsessions.getData ${projectId}`],
    },
  };
}
