/** Preferences of this browser. Storage may be full or switched off, and then nothing is remembered. */
import { useCallback, useState } from "react";

export function recall<T>(key: string, fallback: T): T {
  try {
    return JSON.parse(localStorage.getItem(`greenroom.${key}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** Null forgets it. */
export function remember(key: string, value: unknown): void {
  try {
    if (value === null) localStorage.removeItem(`greenroom.${key}`);
    else localStorage.setItem(`greenroom.${key}`, JSON.stringify(value));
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
