/** Preferences of this browser. Storage may be full or switched off, and then nothing is remembered. */
import { useCallback, useState } from "react";

type Reach = "browser" | "tab";

const storage = (reach: Reach) => (reach === "tab" ? sessionStorage : localStorage);

export function recall<T>(key: string, fallback: T, reach: Reach = "browser"): T {
  try {
    return JSON.parse(storage(reach).getItem(`greenroom.${key}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** Null forgets it. */
export function remember(key: string, value: unknown, reach: Reach = "browser"): void {
  try {
    if (value === null) storage(reach).removeItem(`greenroom.${key}`);
    else storage(reach).setItem(`greenroom.${key}`, JSON.stringify(value));
  } catch {}
}

export function useRemembered<T>(key: string, fallback: T): [T, (value: T) => void] {
  const [state, setState] = useState(() => ({ key, value: recall(key, fallback) }));
  if (state.key !== key) setState({ key, value: recall(key, fallback) });
  const change = useCallback(
    (value: T) => {
      remember(key, value);
      setState({ key, value });
    },
    [key],
  );
  return [state.value, change];
}
