// As it is made, a gRPC client turns its JSON descriptors into reflection data for every message, and then reads none
// of that. It was a fifth of a cold start. What the client does read is a list of methods, which is made here instead.
import { dirname } from "node:path";
import { fromJSON, type ServiceDefinition } from "@grpc/proto-loader";
import type { Plugin } from "esbuild";
import protobuf, { type INamespace, type ReflectionObject } from "protobufjs";
import type { Rewrite } from "./packed-libraries.ts";

/** Firestore's and Pub/Sub's, and those of the two clients that theirs make for themselves. */
const DESCRIPTORS_IN_USE =
  /[\\/](firestore[\\/]build[\\/]protos[\\/]v1|pubsub[\\/]build[\\/]protos[\\/]protos|google-gax[\\/]build[\\/]protos[\\/](iam_service|locations))\.json$/;
/** Nearly all of these packages describes annotations in .proto files, which are never sent. */
const ANNOTATIONS = /^\.google\.(api|protobuf)\./;

/** What google-gax finds in place of the loader. Any other client's descriptors go to the loader itself. */
const LOADER = `
  const loader = () => require("@grpc/proto-loader");
  exports.__esModule = true;
  exports.loadSync = (...given) => loader().loadSync(...given);
  exports.fromJSON = (json, options) => {
    if (!json.services) return loader().fromJSON(json, options);
    let root;
    const type = (name) => (root ??= require("google-gax").protobufFromJSON(json)).lookupType(name);
    const writer = (name) => (value) => type(name).encode(type(name).fromObject(value)).finish();
    const reader = (name) => (bytes) => type(name).toObject(type(name).decode(bytes), options);
    const define = ([name, { request, response, ...method }]) => [name, {
      ...method,
      requestSerialize: writer(request), requestDeserialize: reader(request),
      responseSerialize: writer(response), responseDeserialize: reader(response),
    }];
    return Object.fromEntries(json.services.map(([name, methods]) => [name, Object.fromEntries(methods.map(define))]));
  };`;

export const descriptorLoader: Plugin = {
  name: "descriptor-loader",
  setup(bundler) {
    bundler.onResolve({ filter: /^@grpc\/proto-loader$/, namespace: "file" }, ({ importer }) =>
      /[\\/]google-gax[\\/]build[\\/]src[\\/]grpc\.js$/.test(importer)
        ? { path: importer, namespace: "lazy-loader" }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "lazy-loader" }, ({ path }) => ({
      contents: LOADER,
      resolveDir: dirname(path),
    }));
  },
};

export const serviceDescriptors: Rewrite = (code, path) =>
  DESCRIPTORS_IN_USE.test(path) ? JSON.stringify(prepared(JSON.parse(code) as INamespace)) : undefined;

function prepared(json: INamespace): object {
  const parts = partsOf(protobuf.Root.fromJSON(json));
  return { ...keeping(json, namesInUse(parts)), services: listServices(json, parts) };
}

/** All that is declared at any depth: packages, services, messages, enums and extensions. */
function partsOf(part: ReflectionObject): ReflectionObject[] {
  return [part, ...(part instanceof protobuf.Namespace ? part.nestedArray.flatMap(partsOf) : [])];
}

/** The full names of all but the annotations, and of whatever those refer to or lie in. */
function namesInUse(parts: ReflectionObject[]): Set<string> {
  const used = new Set(parts.filter((part) => !ANNOTATIONS.test(part.fullName) && !(part instanceof protobuf.Field)));
  for (const part of used) {
    const needed: (ReflectionObject | null)[] = [part.parent];
    if (part instanceof protobuf.Type) needed.push(...part.fieldsArray.map((field) => field.resolvedType));
    if (part instanceof protobuf.Service)
      needed.push(...part.methodsArray.flatMap((method) => [method.resolvedRequestType, method.resolvedResponseType]));
    for (const each of needed) if (each) used.add(each);
  }
  return new Set([...used].map(({ fullName }) => fullName));
}

function keeping(json: INamespace, names: Set<string>, path = ""): INamespace {
  if (!json.nested) return json;
  const kept = Object.entries(json.nested).filter(([name]) => names.has(`${path}.${name}`));
  return {
    ...json,
    nested: Object.fromEntries(kept.map(([name, part]) => [name, keeping(part, names, `${path}.${name}`)])),
  };
}

/** Each service's methods as the loader defines them, with the names of their messages in place of their coders. */
function listServices(json: INamespace, parts: ReflectionObject[]): unknown[] {
  const definitions = fromJSON(json);
  return parts
    .filter((part) => part instanceof protobuf.Service)
    .map(({ fullName, methodsArray }) => {
      const service = fullName.slice(1);
      const methods = methodsArray.map(({ name, resolvedRequestType, resolvedResponseType }) => {
        const { path, originalName, requestStream, responseStream } = (definitions[service] as ServiceDefinition)[name];
        const [request, response] = [resolvedRequestType!.fullName, resolvedResponseType!.fullName];
        return [name, { path, originalName, requestStream, responseStream, request, response }];
      });
      return [service, methods];
    });
}
