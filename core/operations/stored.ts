import type { Ports } from "../ports/index.ts";

/** What one pipeline has stored. Looking at it takes none of the pipeline's code. */
export interface Stored extends Pick<Ports, "documents" | "objects" | "clock"> {
  name: string;
}
