/** A test as the canvas holds it while it is edited. */
import type { JsonObject, Schemas } from "../../../api";
import { randomId } from "../../../ui";

type Outline = Schemas["TestText"]["outline"];
export type DraftStep = { key: string; kind: string; fields: JsonObject; origin: number | null };
export type Draft = { name: string; agent: string; mocks: JsonObject; steps: DraftStep[] };

/** Steps keep the keys of `earlier` where they are the same ones, so that their results stay beside them. */
export function draftOf(outline: Outline, earlier?: Draft | null): Draft | null {
  if (!outline) return null;
  const steps = outline.steps.map((step, index) => {
    const same = earlier?.steps[index]?.kind === step.kind ? earlier.steps[index] : undefined;
    return { key: same?.key ?? randomId(), kind: step.kind, fields: step.fields, origin: step.origin ?? null };
  });
  return { name: outline.name ?? "", agent: outline.agent ?? "", mocks: outline.mocks ?? {}, steps };
}

export function outlineOf(draft: Draft) {
  return { ...draft, steps: draft.steps.map(({ kind, fields, origin }) => ({ kind, fields, origin })) };
}

export function newStep(kind: string, fields: JsonObject): DraftStep {
  return { key: randomId(), kind, fields, origin: null };
}

export function moved<T>(items: T[], from: number, to: number): T[] {
  const item = items[from];
  if (item === undefined || to < 0 || to >= items.length) return items;
  return inserted(without(items, from), to, item);
}

export function inserted<T>(items: T[], at: number, item: T): T[] {
  return [...items.slice(0, at), item, ...items.slice(at)];
}

export function without<T>(items: T[], at: number): T[] {
  return items.filter((_, index) => index !== at);
}

export function replaced<T>(items: T[], at: number, item: T): T[] {
  return items.map((other, index) => (index === at ? item : other));
}

/** Undefined removes the field; the others keep their order. */
export function withField(fields: JsonObject, name: string, value: unknown): JsonObject {
  return Object.fromEntries(Object.entries({ ...fields, [name]: value }).filter(([, each]) => each !== undefined));
}
