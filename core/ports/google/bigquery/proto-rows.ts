import type { protos } from "@google-cloud/bigquery-storage";
import protobuf, { type Type } from "protobufjs";
import "protobufjs/ext/descriptor/index.js";

type Descriptor = protos.google.protobuf.IDescriptorProto;

/** A message's fields, in order. `column` differs from `name` where protobuf cannot spell a column's name. */
export interface FieldTree {
  name: string;
  column: string;
  children: FieldTree[];
}

const COLUMN_NAME = ".google.cloud.bigquery.storage.v1.columnName";

/** The protobuf type of a row, from the descriptor that goes with an append. */
export function messageType(descriptor: Descriptor): { type: Type; tree: FieldTree } {
  const fieldsOf = (message: Descriptor | undefined): FieldTree[] =>
    (message?.field ?? []).map(({ name, typeName, options }) => ({
      name: name!,
      column: (options as Record<string, string> | null)?.[COLUMN_NAME] || name!,
      children: fieldsOf(descriptor.nestedType?.find((nested) => nested.name === typeName)),
    }));
  const type = (protobuf.Type as unknown as { fromDescriptor(descriptor: Descriptor): Type }).fromDescriptor(
    descriptor,
  );
  return { type, tree: { name: "", column: "", children: fieldsOf(descriptor) } };
}
