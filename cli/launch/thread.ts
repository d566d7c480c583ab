import { requireChunk } from "./chunks.ts";

requireChunk("cli/host/worker.js");
