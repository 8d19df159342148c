import { replaceEqualDeep } from "@tanstack/react-query";
import { type RefObject, startTransition, useEffect, useRef, useState } from "react";
import { highlight, type Line } from "./highlight";

const LONGEST = 100_000;
const BETWEEN_MS = 120;

/** The lines as last highlighted, which may lag behind `code`. Nothing is done until `element` nears the screen. */
export function useHighlighted(element: RefObject<HTMLElement | null>, language: string, code: string): Line[] {
  const [seen, setSeen] = useState(false);
  const [done, setDone] = useState({ language: "", code: "", lines: [] as Line[] });
  const busy = useRef(false);

  useEffect(() => {
    if (seen || !element.current) return;
    const observer = new IntersectionObserver((entries) => setSeen(entries.some((entry) => entry.isIntersecting)));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [element, seen]);

  useEffect(() => {
    const fresh = done.code === code && done.language === language;
    if (!seen || !language || fresh || busy.current || code.length > LONGEST) return;
    busy.current = true;
    const rest = new Promise((resolve) => setTimeout(resolve, done.code ? BETWEEN_MS : 0));
    void Promise.all([highlight({ language, code }, () => element.current !== null), rest]).then(([lines]) => {
      busy.current = false;
      startTransition(() => setDone((old) => ({ language, code, lines: replaceEqualDeep(old.lines, lines ?? []) })));
    });
  }, [element, seen, language, code, done]);

  return done.lines;
}
