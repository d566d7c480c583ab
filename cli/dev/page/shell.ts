import { createHash } from "node:crypto";

const STYLE = `
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --dim: #77808c; --good: #18864b; --bad: #d2402f; --busy: #2470d6; }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 0 auto; padding: 16px 24px 40px; }
h1 { font-size: 22px; margin: 0 auto 0 0; }
h2 { font-size: 15px; margin: 22px 0 6px; }
h3 { font-size: 13px; margin: 12px 0 4px; }
small, th, .none { color: var(--dim); font-weight: 400; }
header { display: flex; flex-wrap: wrap; gap: 8px 28px; align-items: baseline; }
header b { font-size: 20px; }
.scroll, .graph { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 3px 14px 3px 0; border-bottom: 1px solid var(--line); }
td { max-width: 420px; overflow-wrap: anywhere; }
.graph { display: flex; align-items: center; gap: 10px; }
.column { display: grid; gap: 10px; }
.arrow { color: var(--dim); font-size: 20px; }
.function { border: 1px solid var(--line); border-radius: 8px; padding: 8px 10px; min-width: 170px; }
.function h3 { margin: 0; }
.step { background: var(--faint); border-radius: 5px; padding: 3px 8px; margin: 5px 0; }
.step small { display: block; }
.loaded, .read { color: var(--good); }
.waiting, .loading, .busy { color: var(--busy); }
.held, .rejected, .parked, .failed, #offline { color: var(--bad); }
`;

// The server renders everything. This only swaps it in when it has changed, and not while text is selected.
const SCRIPT = `
let shown;
async function refresh() {
  try {
    const reply = await fetch("/live");
    const markup = await reply.text();
    if (!reply.ok) throw new Error(markup);
    if (markup !== shown && getSelection().isCollapsed) document.querySelector("main").innerHTML = shown = markup;
    offline.textContent = "";
  } catch (error) {
    offline.textContent = "Not up to date: " + error.message;
  }
  setTimeout(refresh, document.hidden ? 10000 : 1500);
}
setTimeout(refresh, 1500);
`;

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export const CONTENT_SECURITY_POLICY = `default-src 'none'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'`;

export function shell(markup: string): string {
  return `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>weirflow</title><style>${STYLE}</style><p id="offline" role="status"></p><main>${markup}</main><script>${SCRIPT}</script></html>`;
}
