import type { Ports } from "../ports/index.ts";

/** What one pipeline has stored. Looking at it takes none of the pipeline's code. */
export interface Stored extends Pick<Ports, "documents" | "objects" | "clock"> {
  name: string;
}

/** Narrows a listing of files or dead letters. */
export interface Filter {
  /** Only files whose URI holds this text. */
  file?: string;
  /** In milliseconds since 1970. */
  since?: number;
  until?: number;
}
