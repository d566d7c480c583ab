import { readFileSync } from "node:fs";
import { Firestore } from "@google-cloud/firestore";
import { expect, test } from "vitest";
import { COLLECTIONS, INDEXED_QUERIES, type Query } from "../../core/ports/documents.ts";
import { firestoreQuery } from "../../core/ports/google/firestore.ts";
import { PROJECT } from "./scratch.ts";

const declared = JSON.parse(readFileSync(new URL("../../terraform/firestore-indexes.json", import.meta.url), "utf8"));

const SAMPLES: Record<Query["by"], object> = {
  id: { prefix: "a", after: "b" },
  dueAt: { atMost: 1 },
  hold: { lane: "l", atMost: 1 },
  wakeAt: { lane: "l", atMost: 1 },
  at: { atLeast: 0, atMost: 1 },
  names: { anyOf: ["a", "b"] },
};

/** The fields of the index that a query needs, worked out from what the client would send. Nothing is sent. */
function neededIndex(query: Query) {
  const collection = new Firestore({ projectId: PROJECT }).collection(query.collection);
  const { where, orderBy = [] } = firestoreQuery(collection, query)["toProto"]().structuredQuery;
  const filters = (where?.compositeFilter?.filters ?? (where ? [where] : [])).map((filter) => filter.fieldFilter);
  const modes: Record<string, string> = { EQUAL: "ASCENDING", ARRAY_CONTAINS_ANY: "CONTAINS" };
  const ordered = orderBy.map(({ field }) => field.fieldPath);
  for (const { op, field } of filters) if (!modes[op]) expect(ordered).toContain(field.fieldPath);
  return [
    ...filters.filter(({ op }) => modes[op]).map(({ field, op }) => `${field.fieldPath} ${modes[op]}`),
    ...orderBy.map(({ field, direction }) => `${field.fieldPath} ${direction}`),
  ].join(", ");
}

/** Each collection exempts `*`, so no field has an index that is not declared. The one on names is built in. */
function declaredIndexes(collection: string) {
  const own = ({ collectionGroup }) => collectionGroup === collection;
  const spell = ({ fieldPath, order, arrayConfig }) => `${fieldPath} ${order ?? arrayConfig}`;
  expect(declared.fieldOverrides).toContainEqual({ collectionGroup: collection, fieldPath: "*", indexes: [] });
  return [
    "__name__ ASCENDING",
    ...declared.indexes.filter(own).map(({ fields }) => fields.map(spell).join(", ")),
    ...declared.fieldOverrides
      .filter(own)
      .flatMap((field) => field.indexes.map((index) => spell({ ...field, ...index }))),
  ];
}

// Every adapter refuses a query outside INDEXED_QUERIES, so these are all that the product can make.
test.each(COLLECTIONS)("Terraform declares an index for each query of %s, and no other", (collection) => {
  const needed = INDEXED_QUERIES[collection].map((by) =>
    neededIndex({ collection, by, limit: 1, ...SAMPLES[by] } as Query),
  );
  expect(declaredIndexes(collection).sort()).toEqual(needed.sort());
});

test("the TTL is declared on the field that the adapter writes", () => {
  expect(declared.fieldOverrides.filter(({ ttl }) => ttl).map(({ fieldPath }) => fieldPath)).toContain("expiresAt");
});
