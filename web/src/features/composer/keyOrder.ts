// The tree editor works on JavaScript objects, which put keys such as "2" first and swallow "__proto__".
// While it is open, such keys carry an invisible mark that makes them ordinary.
const MARK = "\u2060";
const STRING = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;

function mapKeys(json: string, change: (key: string) => string): string {
  return json.replace(STRING, (whole, key: string, colon?: string) => (colon ? `"${change(key)}"${colon}` : whole));
}

export function markKeys(json: string): string {
  return mapKeys(json, (key) => (/^(\d+|__proto__)$/.test(key) || key.startsWith(MARK) ? MARK + key : key));
}

export function unmarkKeys(json: string): string {
  return mapKeys(json, (key) => (key.startsWith(MARK) ? key.slice(1) : key));
}
