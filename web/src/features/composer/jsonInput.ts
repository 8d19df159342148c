export function looksLikeJson(text: string): boolean {
  const trimmed = text.trim();
  return ["{}", "[]"].includes(`${trimmed.at(0)}${trimmed.at(-1)}`);
}

export function isValidJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
