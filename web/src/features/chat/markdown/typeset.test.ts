import { expect, test } from "vitest";
import { typeset } from "./typeset";

test.each([
  "\\frac{1",
  "\\href{javascript:alert(1)}{x}",
  "\\includegraphics{https://example.com/a.png}",
  "\\htmlStyle{position:fixed}{x}",
  "\\def\\a{xx}\\edef\\a{\\a\\a}\\a",
  "\\begin{alignedat}{999999999}a\\end{alignedat}",
  "\\begin {alignedat} {999999999}a\\end{alignedat}",
  `${"\\sqrt{".repeat(300)}x${"}".repeat(300)}`,
])("%.50s is not typeset", (tex) => expect(typeset(tex, true)).toBeNull());

test("a percent sign hides nothing", () => {
  expect(typeset("5% + 7\\% + 9", false)).toContain("<mn>9</mn>");
});

test("a size is capped", () => {
  expect(typeset("\\rule{9999em}{9999em}", false)).not.toMatch(/:\s*9999em/);
});
