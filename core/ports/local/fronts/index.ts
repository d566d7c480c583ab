export { serveStorage } from "./storage.ts";
