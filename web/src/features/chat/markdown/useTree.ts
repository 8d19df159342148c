import { startTransition, useEffect, useMemo, useRef, useState } from "react";
import { isQuickToParse, parse, type Source, type Tree } from "./parse";
import { workerQueue } from "./workerQueue";

const BETWEEN_MS = 120;
const LONGEST_LAG_MS = 1500;

const parseInWorker = workerQueue<Source, Tree>(
  () => new Worker(new URL("./parse.worker.ts", import.meta.url), { type: "module" }),
);

type Parsed = Source & { tree: Tree | null };

/** Null while the text is to be shown plain. A costly block is parsed by a worker, so its tree may lag a little. */
export function useTree(text: string, definitions: string): Tree | null {
  const quick = useMemo(
    () => (isQuickToParse(text + definitions) ? { tree: parse({ text, definitions }) } : null),
    [text, definitions],
  );
  const [aside, setAside] = useState<Parsed | null>(null);
  const [late, setLate] = useState(false);
  const lastQuick = useRef(quick);
  const busy = useRef(false);
  const mounted = useRef(false);
  // A block that was too large to parse is not tried again as it grows.
  const isTooLarge = aside?.tree === null && text.startsWith(aside.text);

  useEffect(() => {
    mounted.current = true;
    return () => {
      mounted.current = false;
    };
  }, []);

  useEffect(() => {
    if (quick) lastQuick.current = quick;
    if (quick || isTooLarge || busy.current || (aside?.text === text && aside.definitions === definitions)) return;
    busy.current = true;
    const lag = setTimeout(() => setLate(true), LONGEST_LAG_MS);
    const rest = new Promise((resolve) => setTimeout(resolve, aside ? BETWEEN_MS : 0));
    void Promise.all([parseInWorker({ text, definitions }, () => mounted.current), rest]).then(([tree]) => {
      clearTimeout(lag);
      busy.current = false;
      startTransition(() => {
        setAside({ text, definitions, tree });
        setLate(false);
      });
    });
  }, [text, definitions, quick, aside, isTooLarge]);

  if (quick) return quick.tree;
  return late ? null : ((aside ?? lastQuick.current)?.tree ?? null);
}
