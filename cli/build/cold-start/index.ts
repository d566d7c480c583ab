// Ways of bundling that put off work until it is needed. None changes what the code does.
import type { Plugin } from "esbuild";
import type { ModuleCode } from "../../../functions/bytecode.ts";
import { deferredLibraries } from "./deferred-libraries.ts";
import { lateRequires } from "./late-requires.ts";
import { lazyExternals } from "./lazy-externals.ts";
import { lazyPackages } from "./lazy-packages.ts";
import { packedLibraries } from "./packed-libraries.ts";
import { descriptorLoader, serviceDescriptors } from "./service-descriptors.ts";

/** They add to `modules` what goes in the pack. `dist` is the folder of weirflow's compiled code. */
export function coldStartPlugins(modules: Map<string, ModuleCode>, dist: string): Plugin[] {
  const pack = packedLibraries(modules, [lateRequires, serviceDescriptors]);
  return [lazyPackages, lazyExternals(dist), deferredLibraries, descriptorLoader, pack];
}
