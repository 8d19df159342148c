import { expect, test } from "vitest";
import { markKeys, unmarkKeys } from "./keyOrder";

test.each(['{"b":1,"2":2,"1":{"10":"3","9":[]}}', '{"__proto__":{"a":1}}', '{"a":"\\"1\\": x","\u20607":0,"7":1}'])(
  "%s comes back from a JavaScript object as it was",
  (json) => {
    expect(unmarkKeys(JSON.stringify({ ...JSON.parse(markKeys(json)) }))).toBe(json);
  },
);
