import { describe, expect, it } from "vitest";
import { promptOf, repliesOf } from "./prompts";

const args = { city: "Paris" };
const schema = { name: "weather", description: "Now." };
const asked = { role: "user", content: "Hi" };

const REQUESTS = {
  "Chat Completions": {
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", content: [{ type: "text", text: "Hi" }] },
      { role: "assistant", reasoning_content: "Hm.", tool_calls: [{ function: { name: "weather", arguments: args } }] },
      { role: "tool", content: "18" },
    ],
    tools: [{ type: "function", function: schema }],
  },
  Responses: {
    instructions: "Be brief.",
    input: [
      { type: "message", role: "user", content: [{ type: "input_text", text: "Hi" }] },
      { type: "reasoning", summary: [{ type: "summary_text", text: "Hm." }] },
      { type: "function_call", name: "weather", arguments: args },
      { type: "function_call_output", output: "18" },
    ],
    tools: [{ type: "function", ...schema }],
  },
  Anthropic: {
    system: [{ type: "text", text: "Be brief." }],
    messages: [
      asked,
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "Hm." },
          { type: "tool_use", name: "weather", input: args },
        ],
      },
      { role: "user", content: [{ type: "tool_result", content: [{ type: "text", text: "18" }] }] },
    ],
    tools: [schema],
  },
  "OpenTelemetry GenAI": {
    system: [{ type: "text", content: "Be brief." }],
    messages: [
      { role: "user", parts: [{ type: "text", content: "Hi" }] },
      {
        role: "assistant",
        parts: [
          { type: "reasoning", content: "Hm." },
          { type: "tool_call", name: "weather", arguments: args },
        ],
      },
      { role: "tool", parts: [{ type: "tool_call_response", response: "18" }] },
    ],
    tools: [schema],
  },
  OpenInference: {
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", contents: [{ type: "text", text: "Hi" }] },
      {
        role: "assistant",
        content: "<think>Hm.</think>",
        tool_calls: [{ function: { name: "weather", arguments: args } }],
      },
      { role: "tool", content: "18" },
    ],
    tools: [schema],
  },
  Gemini: {
    config: { system_instruction: "Be brief.", tools: [{ function_declarations: [schema] }] },
    contents: [
      { role: "user", parts: [{ text: "Hi" }] },
      { role: "model", parts: [{ text: "Hm.", thought: true }, { function_call: { name: "weather", args } }] },
      { role: "user", parts: [{ function_response: { response: "18" } }] },
    ],
  },
};

describe("promptOf", () => {
  it.each(Object.entries(REQUESTS))("reads %s as the same conversation", (_, request) => {
    const { messages, tools, parameters } = promptOf({ ...request, temperature: 0 });

    expect(messages).toEqual([
      { role: "system", blocks: [{ type: "text", text: "Be brief." }] },
      { role: "user", blocks: [{ type: "text", text: "Hi" }] },
      {
        role: "assistant",
        blocks: [
          { type: "reasoning", text: "Hm." },
          { type: "call", name: "weather", value: args },
        ],
      },
      { role: "tool", blocks: [{ type: "result", value: "18", failed: false }] },
    ]);
    expect(tools).toMatchObject([schema]);
    expect(parameters).toEqual({ temperature: 0 });
  });

  it("keeps what it does not know", () => {
    const image = { type: "image_url", image_url: { url: "data:," } };

    expect(promptOf({ messages: [{ role: "user", content: [image] }, null, 7] }).messages).toEqual([
      { role: "user", blocks: [{ type: "other", label: "image_url", value: image }] },
      { role: "user", blocks: [{ type: "other", label: "value", value: 7 }] },
    ]);
  });
});

describe("repliesOf", () => {
  it.each([
    { choices: [{ message: { role: "assistant", content: "Yes" } }] },
    { output: [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "Yes" }] }] },
    { type: "message", role: "assistant", content: [{ type: "text", text: "Yes" }] },
    { messages: [{ role: "assistant", parts: [{ type: "text", content: "Yes" }] }] },
    { content: { role: "model", parts: [{ text: "Yes" }] } },
    { role: "model", parts: [{ text: "Yes" }] },
    { text: "Yes" },
    "Yes",
  ])("reads %j", (response) => {
    expect(repliesOf(response)).toEqual([{ role: "assistant", blocks: [{ type: "text", text: "Yes" }] }]);
  });
});
