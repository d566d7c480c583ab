#!/usr/bin/env node
import { precompileChunks, requireChunk } from "./chunks.ts";

precompileChunks();
requireChunk("cli/main.js");
