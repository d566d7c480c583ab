import type { Command } from "commander";

export function addLoadCommand(_program: Command): void {}
