import { compile, literal, propertyKey } from "../compile.ts";
import { isPlainObject } from "../values.ts";

/** Code that is specialised for records with certain names. */
interface Shape {
  /** Undefined unless every value is a plain object with exactly these names, in this order. */
  split(values: readonly unknown[]): unknown[][] | undefined;
  reader(...fields: (() => unknown)[]): () => unknown;
}

const MAX_CACHED_SHAPES = 1000;
const shapes = new Map<string, Shape>();

export function shapeOf(names: string[]): Shape {
  const signature = JSON.stringify(names);
  let shape = shapes.get(signature);
  if (shape) return shape;
  const each = (code: (name: string, column: string) => string): string =>
    names.map((name, i) => code(name, `c${i}`)).join(", ");
  shape = compile<Shape>(
    `{
      split(values) {
        const ${each((_, column) => `${column} = new Array(values.length).fill(null)`)};
        const columns = [${each((_, column) => column)}];
        for (let i = 0; i < values.length; i++) {
          const value = values[i];
          if (!isPlainObject(value)) return;
          let position = 0;
          for (const name in value) if (name !== names[position++]) return;
          if (position !== ${names.length}) return;
          ${each((name, column) => `${column}[i] = value[${literal(name)}]`)};
        }
        return columns;
      },
      reader: (${each((_, column) => column)}) => () => ({ ${each((name, column) => `${propertyKey(name)}: ${column}()`)} }),
    }`,

    { names, isPlainObject },
  );
  if (shapes.size === MAX_CACHED_SHAPES) shapes.clear();
  shapes.set(signature, shape);
  return shape;
}
