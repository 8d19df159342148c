export default function OpenDialog(_: { name: string; agent: unknown }) {
  return null;
}
