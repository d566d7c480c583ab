import { tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { getOrCreate } from "../../../core/base/values.ts";
import { LOAD_JOB_FUNCTION } from "../../../core/plan/plan.ts";
import { unless } from "../../../core/ports/service-error.ts";
import type { FileStatus } from "../../../core/operations/status/files.ts";
import { listDeadLetters } from "../../../core/operations/dead-letters.ts";
import { outline, type OutlineFunction } from "../../../core/plan/outline.ts";
import { type PipelineStatus, readStatus } from "../../../core/operations/status/index.ts";
import type { Stored } from "../../../core/operations/stored.ts";
import type { Runtime } from "../../../core/runtime/runtime.ts";
import { counted, grouped } from "../../terminal/output.ts";
import { type Content, type Html, html } from "./html.ts";

const LISTED = 25;
const PREVIEWED_TABLES = 50;
const PREVIEWED_ROWS = 5;
const CELL_LENGTH = 300;

const clipped = (text: string): string => (text.length > CELL_LENGTH ? `${text.slice(0, CELL_LENGTH)}…` : text);

function table(header: string[], rows: Content[][]): Html {
  if (rows.length === 0) return html`<p class="none">None.</p>`;
  const body = rows.map(
    (row) =>
      html`<tr>
        ${row.map((cell) => html`<td>${typeof cell === "string" ? clipped(cell) : cell}</td>`)}
      </tr>`,
  );
  return html`<div class="scroll">
    <table>
      <tr>
        ${header.map((name) => html`<th>${name}</th>`)}
      </tr>
      ${body}
    </table>
  </div>`;
}

function section(id: string, title: string, note: Content, content: Content): Html {
  return html`<section id="${id}">
    <h2>${title} <small>${note}</small></h2>
    ${content}
  </section>`;
}

/** Everything that the page shows, as it is now. */
export async function view(runtime: Runtime): Promise<Html> {
  const stored: Stored = { ...runtime, name: runtime.plan.name };
  const [status, letters, previews] = await Promise.all([
    readStatus(stored, {}, LISTED),
    deadLetters(stored),
    tables(runtime),
  ]);
  const { totals, counters, files } = status;
  const figures = {
    "rows read": totals.rowsRead,
    written: totals.rowsWritten,
    [totals.loadJobs === 1 ? "load job" : "load jobs"]: totals.loadJobs,
    "set aside": status.deadLetters,
    ...counters,
  };
  const troubles = [...status.parked, ...status.stuck]
    .slice(0, LISTED)
    .map(({ file, lane, reason }) => [file ?? lane, reason]);
  return html`${[
    html`<header>
      <h1>${status.pipeline} <small>${status.mode ?? status.run?.state}</small></h1>
      ${Object.entries(figures).map(([name, amount]) => html`<span><b>${grouped(amount)}</b> ${name}</span>`)}
    </header>`,
    status.run?.error && html`<p class="failed">${status.run.error}</p>`,
    section("graph", "Functions", "and the steps fused into each", graph(outline(runtime.plan), status)),
    troubles.length > 0 && section("troubles", "Parked or stuck", "", table(["work", "reason"], troubles)),
    section("files", "Files", status.hasMoreFiles && `the newest ${LISTED}`, ledger(files)),
    section("jobs", "Load jobs", "of those files", jobs(files)),
    section("dead-letters", "Dead letters", status.deadLetters > LISTED && `the first ${LISTED}`, letters),
    section("tables", "Tables", "", previews),
  ]}`;
}

function graph(functions: OutlineFunction[], { lanes, totals }: PipelineStatus): Html {
  // Rows are counted where they come in and where they go out, and not for each source.
  const readers = functions.filter(({ steps }) => steps[0].inputs.length === 0);
  const rowsOf = (name: string): string | false =>
    name === LOAD_JOB_FUNCTION
      ? `${counted(totals.rowsWritten, "row")} written, `
      : readers.length === 1 && readers[0].name === name && `${counted(totals.rowsRead, "row")} read, `;
  const depths = new Map<string, number>();
  const columns: Html[][] = [];
  for (const { name, laneKeys, steps, next } of functions) {
    const depth = depths.get(name) ?? 0;
    for (const reader of next) depths.set(reader, Math.max(depths.get(reader) ?? 0, depth + 1));
    const own = lanes.filter(({ lane }) => laneKeys.includes(lane));
    const [running, waiting] = (["running", "waiting"] as const).map((key) =>
      own.reduce((sum, lane) => sum + lane[key], 0),
    );
    const watermark = own.find((lane) => lane.watermark)?.watermark;
    (columns[depth] ??= []).push(
      html`<div class="function">
        <h3>${name}</h3>
        <small class="${running + waiting > 0 && "busy"}"
          >${rowsOf(name)}${running} running, ${waiting} waiting${watermark && `, watermark ${watermark}`}</small
        >
        ${steps.map((step) => html`<div class="step">${step.name}<small>${step.label}</small></div>`)}
        ${next.length > 0 && html`<small>to ${next.join(", ")}</small>`}
      </div>`,
    );
  }
  return html`<div class="graph">
    ${columns.map((column, i) => [i > 0 && html`<span class="arrow">→</span>`, html`<div class="column">${column}</div>`])}
  </div>`;
}

function ledger(files: FileStatus[]): Html {
  return table(
    ["file", "state", "at (UTC)", "read", "written", "set aside", "destination"],
    files.map(({ file, state, reason, at, rowsRead, rowsWritten, setAside, destinations }) => [
      file,
      html`<span class="${state}">${state}</span> <small>${reason && clipped(reason)}</small>`,
      at.slice(0, 19).replace("T", " "),
      ...[rowsRead, rowsWritten, setAside].map(grouped),
      destinations.join(", "),
    ]),
  );
}

function jobs(files: FileStatus[]): Html {
  const byJob = new Map<string, string[]>();
  for (const { file, jobIds } of files) for (const id of jobIds) getOrCreate(byJob, id, () => []).push(file);
  return table(
    ["job", "files"],
    [...byJob].slice(0, LISTED).map(([id, uris]) => [id, uris.join(", ")]),
  );
}

async function deadLetters(stored: Stored): Promise<Html> {
  const rows: Content[][] = [];
  for await (const { file, line, key, step, reason, thrownAt, row } of listDeadLetters(stored)) {
    if (rows.push([file ?? key, line, step, thrownAt ? `${reason} (${thrownAt})` : reason, row]) === LISTED) break;
  }
  return table(["from", "line", "step", "reason", "row"], rows);
}

async function tables({ warehouse, settings }: Runtime): Promise<Content> {
  const all = await warehouse.listTables(settings.projectId, { withOtherProjects: true });
  const previews = all.slice(0, PREVIEWED_TABLES).map(async ({ tableReference, numRows }) => {
    // A temporary table may have gone since it was listed.
    const page = await unless("not-found", warehouse.listRows(tableReference, { maxResults: PREVIEWED_ROWS }));
    if (!page) return undefined;
    const names = page.schema.fields.map(({ name }) => name);
    const rows = page.rows.map((row) =>
      names.map((name) => (typeof row[name] === "string" ? row[name] : JSON.stringify(row[name]))),
    );
    return html`<h3>${tableName(tableReference)} <small>${numRows && counted(Number(numRows), "row")}</small></h3>
      ${table(names, rows)}`;
  });
  const rest = all.length - previews.length;
  return all.length === 0
    ? table([], [])
    : [await Promise.all(previews), rest > 0 && html`<p class="none">And ${rest} more: see weirflow tables.</p>`];
}
