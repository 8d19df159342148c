/** A reply to pick paths from. */
import { readJson, type Schemas } from "../../../api";
import type { JsonPath } from "../../../ui";

type Exchange = { frames: Pick<Schemas["Frame"], "direction" | "data">[] };

/** The last reply's body if it is JSON, or else its first frame that is: paths apply to each frame of a stream. */
export function sampleOf(exchanges: Exchange[]): string {
  const frames = (exchanges.at(-1)?.frames ?? [])
    .filter(({ direction }) => direction === "received")
    .map(({ data }) => data);
  const events = frames.map((frame) => /^data: ?(.*)/m.exec(frame)?.[1] ?? frame);
  return [frames.join("\n"), ...events].find((text) => /^\s*[[{]/.test(text) && readJson(text).ok) ?? "";
}

/** As the server reads it: `choices[0].text`, with a key quoted where it would otherwise be misread. */
export function formatPath(path: JsonPath): string {
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\p{L}\p{N}_-]+$/u.test(step) ? `.${step}` : `["${step.replace(/["\\]/g, "\\$&")}"]`;
  });
  return steps.join("").replace(/^\./, "");
}
