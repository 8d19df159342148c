import { offload } from "./offload";

export type Line = { scope: string; text: string }[];
export type Code = { language: string; code: string };

/** Null for a language that is not known, or when the highlighter fails. */
export const highlight = offload<Code, Line[]>(
  () => new Worker(new URL("./highlight.worker.ts", import.meta.url), { type: "module" }),
);
