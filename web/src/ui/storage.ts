/** Stores values in the browser, separately for each person, team and project. Full or disabled storage keeps nothing. */

import { useCallback, useState } from "react";
import { pageOwner, projectName } from "../api";

/** "everyone" is for values that reveal nothing about a person or their work. */
type Scope = "browser" | "tab" | "everyone";

const COMMON = "greenroom.";
// Two servers may share an origin under different sub-paths.
const SERVER = `greenroom:${globalThis.location?.pathname.replace(/[^/]*$/, "")}:`;
const LAPTOP = `${SERVER}local.`;
const PERSON = `${SERVER}${pageOwner?.split(".")[0]}.`;
const OWN = `${SERVER}${pageOwner}:`;

let signedOut = pageOwner === "";

const storage = (scope: Scope) => (scope === "tab" ? sessionStorage : localStorage);
const stored = (key: string, scope: Scope) => `${scope === "everyone" ? COMMON : OWN}${key}`;

export function recall<T>(key: string, fallback: T, scope: Scope = "browser"): T {
  try {
    return JSON.parse(storage(scope).getItem(stored(key, scope)) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** A null value removes the entry. */
export function remember(key: string, value: unknown, scope: Scope = "browser"): void {
  if (signedOut && scope !== "everyone") return;
  try {
    if (value === null) storage(scope).removeItem(stored(key, scope));
    else storage(scope).setItem(stored(key, scope), JSON.stringify(value));
  } catch {}
}

/** Removes the entries that name this conversation: its draft, open edits and unsent answers. */
export function forgetConversation(id: string): void {
  inEachStorage((area) => remove(area, (key) => key.startsWith(OWN) && key.slice(OWN.length).split(".")[1] === id));
}

/** Removes this person's entries for all their teams. Nothing is stored afterwards, not even a pending draft. */
export function forgetThisPerson(): void {
  signedOut = true;
  inEachStorage((area) => remove(area, (key) => key.startsWith(PERSON)));
}

function inEachStorage(change: (area: Storage) => void): void {
  for (const scope of ["browser", "tab"] as const) {
    try {
      change(storage(scope));
    } catch {}
  }
}

function remove(area: Storage, matches: (key: string) => boolean): void {
  for (const key of Object.keys(area).filter(matches)) area.removeItem(key);
}

/** Removes the entries left by people whose session ended without a sign-out. */
function forgetOtherPeople(area: Storage): void {
  remove(area, (key) => key.startsWith(SERVER) && !key.startsWith(PERSON) && !key.startsWith(LAPTOP));
}

/**
 * Earlier releases stored everything under one name, with an entry `agent.FOLDER` for each project that was opened.
 * Each of those projects gets a copy. A team server cannot tell whose the entries were, and gives them to nobody.
 */
function migrateUnowned(area: Storage): void {
  const isUnowned = (key: string) => key.startsWith(COMMON) && key !== `${COMMON}theme`;
  const marker = `${COMMON}agent.`;
  const projects = () => Object.keys(area).filter((key) => key.startsWith(marker));
  const belongsHere = OWN.startsWith(LAPTOP) && (projects().length === 0 || projects().includes(marker + projectName));
  const entries = Object.entries<string>(area).filter(([key]) => isUnowned(key));
  area.removeItem(marker + projectName);
  // The old entries are removed first where possible, so that a large draft need not fit twice.
  if ((belongsHere || !OWN.startsWith(LAPTOP)) && projects().every((key) => key === marker)) remove(area, isUnowned);
  for (const [key, value] of belongsHere ? entries : []) {
    const own = OWN + key.slice(COMMON.length);
    if (area.getItem(own) === null) area.setItem(own, value);
  }
}

if (pageOwner) {
  inEachStorage(migrateUnowned);
  if (!OWN.startsWith(LAPTOP)) inEachStorage(forgetOtherPeople);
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
