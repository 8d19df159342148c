export type Line = { scope: string; text: string }[];

const waiting = new Map<number, (lines: Line[] | null) => void>();
let worker: Worker | null = null;
let lastId = 0;

/** Null for a language that is not known, or when the highlighter cannot be loaded. */
export function highlight(language: string, code: string): Promise<Line[] | null> {
  worker ??= start();
  worker.postMessage({ id: ++lastId, language, code });
  return new Promise((resolve) => waiting.set(lastId, resolve));
}

function start(): Worker {
  const started = new Worker(new URL("./highlight.worker.ts", import.meta.url), { type: "module" });
  started.onmessage = ({ data }: MessageEvent<{ id: number; lines: Line[] | null }>) => {
    waiting.get(data.id)?.(data.lines);
    waiting.delete(data.id);
  };
  started.onerror = (event) => {
    event.preventDefault();
    started.terminate();
    worker = null;
    for (const resolve of waiting.values()) resolve(null);
    waiting.clear();
  };
  return started;
}
