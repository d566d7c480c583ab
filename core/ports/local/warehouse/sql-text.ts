// The little that has to be known about a script in DuckDB's SQL before DuckDB sees it.

const IDENTIFIER = String.raw`(?:"(?:[^"]|"")+"|[\p{L}_][\p{L}\p{N}_$]*)`;
const COMMENT = String.raw`--[^\n]*|/\*[^]*?\*/`;
const STRING = String.raw`[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|\$(?<tag>[A-Za-z_]*)\$[^]*?\$\k<tag>\$`;
/** Strings, comments and lone names are matched only so that nothing inside them is. */
const TOKEN = new RegExp(
  `(?<comment>${COMMENT})|${STRING}|(?<schema>${IDENTIFIER})\\.(?<table>${IDENTIFIER})|${IDENTIFIER}|\\$(?<parameter>\\w+)|;`,
  "gu",
);
const CREATED = new RegExp(
  String.raw`^CREATE\s+(?:OR\s+REPLACE\s+)?(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?(${IDENTIFIER})\.(${IDENTIFIER})`,
  "iu",
);

function unquote(name: string): string {
  return name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name;
}

/** The statements of a script, without comments, and with each `a.b` for which `rename` gives a name replaced. */
export function splitStatements(sql: string, rename: (schema: string, table: string) => string | undefined): string[] {
  const statements = [""];
  let end = 0;
  for (const { 0: token, index, groups } of sql.matchAll(TOKEN)) {
    const { comment, schema, table } = groups!;
    const replacement = comment ? " " : schema && rename(unquote(schema), unquote(table));
    statements[statements.length - 1] += sql.slice(end, index) + (token === ";" ? "" : (replacement ?? token));
    if (token === ";") statements.push("");
    end = index + token.length;
  }
  statements[statements.length - 1] += sql.slice(end);
  return statements.map((statement) => statement.trim()).filter(Boolean);
}

/** The statement with each `$name` replaced. */
export function replaceParameters(statement: string, replace: (name: string) => string): string {
  return statement.replace(TOKEN, (token, ...rest: unknown[]) => {
    const { parameter } = rest.at(-1) as { parameter?: string };
    return parameter ? replace(parameter) : token;
  });
}

/** The table or view that a statement creates, if it does. */
export function createdBy(statement: string): { schema: string; table: string } | undefined {
  const match = CREATED.exec(statement);
  return match ? { schema: unquote(match[1]), table: unquote(match[2]) } : undefined;
}
