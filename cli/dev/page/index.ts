import type { IncomingMessage, RequestListener } from "node:http";
import { messageOf } from "../../../core/base/errors.ts";
import type { Runtime } from "../../../core/runtime/runtime.ts";
import { CONTENT_SECURITY_POLICY, shell } from "./shell.ts";
import { view } from "./view.ts";

const HEADERS = {
  "content-security-policy": CONTENT_SECURITY_POLICY,
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** Another site can have a browser call loopback, or point its own name at it. Neither may see a row. */
function isOwn({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return (
    /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i.test(host) && (origin === undefined || origin === `http://${host}`)
  );
}

/** The page that `dev` serves. `runtime` is asked each time, since a reload replaces it. */
export function devPage({ runtime }: { runtime: () => Runtime }): RequestListener {
  const answer = async (request: IncomingMessage): Promise<[number, string]> => {
    const [path] = (request.url ?? "").split("?");
    if (!isOwn(request)) return [403, "This page is served only to its own origin, on localhost."];
    if (path !== "/" && path !== "/live") return [404, "There is no such page."];
    if (request.method !== "GET" && request.method !== "HEAD") return [405, "This page can only be read."];
    const { text } = await view(runtime());
    return [200, path === "/" ? shell(text) : text];
  };
  return (request, reply) => {
    const send = ([status, body]: [number, string]): void =>
      void reply
        .writeHead(status, { ...HEADERS, "content-type": `text/${status === 200 ? "html" : "plain"}; charset=utf-8` })
        .end(body);
    answer(request).then(send, (error: unknown) => send([500, messageOf(error)]));
  };
}
