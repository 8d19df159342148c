// Writes src/api/schema.d.ts from the server's OpenAPI document. `python` must be able to import greenroom.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const program =
  "import json; from greenroom.server.app import describe_app; print(json.dumps(describe_app().openapi()))";
const document = execFileSync("python", ["-c", program], { encoding: "utf8", maxBuffer: 2 ** 26 });
// A request's field with a default is optional. Replies list theirs as required.
const types = await openapiTS(JSON.parse(document), { defaultNonNullable: false });
writeFileSync(new URL("../src/api/schema.d.ts", import.meta.url), astToString(types));
