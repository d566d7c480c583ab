/**
 * Something outside the pipeline that a source or sink uses. `weirflow build` lists these, and Terraform grants each
 * on its own resource. `at` is the text as the user wrote it, so that a param in it can be given another value later.
 */
export type Need =
  /** `at` is a `gs://` URI, prefix or glob. Moving is copying and deleting; staging is for a `tempLocation`. */
  | { to: "read-files" | "watch-files" | "move-files" | "write-files" | "stage-files"; at: string }
  /** `at` is a topic ID, or `projects/P/topics/T`. */
  | { to: "subscribe" | "publish"; at: string }
  /** `at` is a table spec. Loading covers every job that writes the table, and streaming covers every API that does. */
  | { to: "load-table" | "stream-table"; at: string | ((element: never, context: never) => string) }
  | { to: "read-table"; at: string }
  /** `at` is GoogleSQL. Every dataset that it names is granted, for reading or for writing too. */
  | { to: "query" | "run-sql"; at: string }
  /** Export and query jobs started by a stage, and Storage Read sessions. `at` is who pays, or "" for the pipeline's project. */
  | { to: "run-jobs" | "open-read-sessions"; at: string };
