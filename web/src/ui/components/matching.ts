type Named = { label: string; hint?: string; group?: string };

/** Lower is better: the exact label, one that begins with the text, one that contains it, then any other. */
export function rank({ label }: Named, typed: string): number {
  const [name, wanted] = [label.toLowerCase(), typed.toLowerCase().trim().replace(/\s+/g, " ")];
  return [name === wanted, name.startsWith(wanted), name.includes(wanted), true].indexOf(true);
}

export function bestFirst<T extends Named>(choices: T[], typed: string): T[] {
  return choices.toSorted((a, b) => rank(a, typed) - rank(b, typed));
}

export function matching<T extends Named>(choices: T[], typed: string): T[] {
  const words = typed.toLowerCase().split(/\s+/);
  const found = choices.filter(({ label, hint = "", group = "" }) =>
    words.every((word) => `${label} ${hint} ${group}`.toLowerCase().includes(word)),
  );
  return bestFirst(found, typed);
}
