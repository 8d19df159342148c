/** Model requests and replies as one shape: Chat Completions, Responses, Anthropic, Gemini, GenAI and OpenInference. */
import { isJsonObject, type JsonObject } from "../../../api";

export type Block =
  | { type: "text" | "reasoning"; text: string }
  | { type: "call"; name: string; value: unknown }
  | { type: "result"; value: unknown; failed: boolean }
  | { type: "other"; label: string; value: unknown };
export type Message = { role: string; blocks: Block[] };
type Tool = { name: string; description: string; definition: unknown };
export type Prompt = { messages: Message[]; tools: Tool[]; parameters: JsonObject };

const SYSTEM_FIELDS = ["system", "instructions", "system_instruction", "systemInstruction"];
const MESSAGE_FIELDS = ["messages", "input", "contents", "prompt"];
const CALLS = /^(function|tool)_call$|tool_use$|^(custom_tool|mcp)_call$/;
const RESULTS = /tool_result$|_call_output$|^tool_call_response$/;

const text = (value: unknown) => (typeof value === "string" ? value : "");
const object = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

export function promptOf(request: unknown): Prompt {
  if (!isJsonObject(request)) return { messages: messagesOf(request, "user"), tools: [], parameters: {} };
  // Gemini keeps the system prompt and the tools among its settings.
  const { config, ...rest } = request;
  const { tools, functions, ...fields }: JsonObject = isJsonObject(config) ? { ...rest, ...config } : request;
  const take = (names: string[]) => {
    const name = names.find((each) => fields[each] != null) ?? "";
    const value = fields[name];
    delete fields[name];
    return value;
  };
  const system = list(take(SYSTEM_FIELDS)).flatMap((each) => list(object(each).parts ?? each).flatMap(blocksOf));
  const messages = messagesOf(take(MESSAGE_FIELDS), "user");
  return {
    messages: system.length ? [{ role: "system", blocks: system }, ...messages] : messages,
    tools: list(tools ?? functions).flatMap(toolsOf),
    parameters: fields,
  };
}

export function repliesOf(response: unknown): Message[] {
  if (!isJsonObject(response)) return messagesOf(response, "assistant");
  const choices = list(response.choices ?? response.candidates)
    .map(object)
    .map((choice) => choice.message ?? choice.content ?? choice.text);
  const { messages, output, content } = response;
  const said = content ?? response.parts ?? response.text;
  const whole = isJsonObject(said) ? said : said == null ? null : { content: said };
  return messagesOf(choices.length ? choices : (messages ?? output ?? whole), "assistant");
}

function messagesOf(value: unknown, usualRole: string): Message[] {
  const messages: Message[] = [];
  for (const item of list(value)) {
    const blocks = blocksOfMessage(item);
    const named = text(object(item).role);
    const fromModel =
      named === "model" || (!named && blocks.some(({ type }) => type === "call" || type === "reasoning"));
    const onlyResults = blocks.length > 0 && blocks.every(({ type }) => type === "result");
    const role = onlyResults ? "tool" : fromModel ? "assistant" : named || usualRole;
    const last = messages.at(-1);
    // The Responses API spreads one reply over several items.
    if (last?.role === "assistant" && role === "assistant" && object(item).type) last.blocks.push(...blocks);
    else if (blocks.length || named) messages.push({ role, blocks });
  }
  return messages;
}

function blocksOfMessage(item: unknown): Block[] {
  if (!isJsonObject(item)) return blocksOf(item);
  const content = item.content ?? item.parts ?? item.contents;
  if (item.type && item.type !== "message" && !item.role) return blocksOf(item);
  if (item.role === "tool" && item.content != null) return [result(content, false)];
  const reasoning = text(item.reasoning_content) || text(item.reasoning);
  const calls = list(item.tool_calls ?? item.function_call).map((call) => object(object(call).function ?? call));
  const blocks: Block[] = [
    ...(reasoning ? [{ type: "reasoning" as const, text: reasoning }] : []),
    ...list(content ?? item.refusal).flatMap(blocksOf),
    ...calls.map(callOf),
  ];
  return blocks.length || item.role ? blocks : blocksOf(item);
}

function blocksOf(part: unknown): Block[] {
  if (typeof part === "string") return withThinking(part);
  if (!isJsonObject(part)) return part == null ? [] : [{ type: "other", label: "value", value: part }];
  const type = text(part.type);
  const [call, answer] = [part.function_call ?? part.functionCall, part.function_response ?? part.functionResponse];
  if (call || CALLS.test(type)) return [callOf(object(call ?? part))];
  if (answer) return [result(object(answer).response, false)];
  if (RESULTS.test(type)) return [result(part.content ?? part.output ?? part.response ?? part.result, !!part.is_error)];
  const words = text(part.text) || text(part.content) || text(part.thinking ?? part.reasoning) || text(part.refusal);
  if (type === "thinking" || type === "reasoning" || part.thought) {
    const inner = [...list(part.summary), ...list(part.content)].map((each) => text(object(each).text));
    return [{ type: "reasoning", text: words || inner.join("\n\n") || "(not disclosed by the provider)" }];
  }
  if (/^(\w+_)?text$|^refusal$/.test(type) || (!type && words)) return withThinking(words);
  return [{ type: "other", label: type || (Object.keys(part)[0] ?? "part"), value: part }];
}

function withThinking(words: string): Block[] {
  const end = words.trimStart().startsWith("<think>") ? words.indexOf("</think>") : -1;
  if (end < 0) return words ? [{ type: "text", text: words }] : [];
  const thought = words.slice(words.indexOf("<think>") + "<think>".length, end).trim();
  return [{ type: "reasoning", text: thought }, ...withThinking(words.slice(end + "</think>".length).trimStart())];
}

function callOf(call: JsonObject): Block {
  return { type: "call", name: text(call.name), value: call.arguments ?? call.input ?? call.args ?? {} };
}

function result(value: unknown, failed: boolean): Block {
  const [only, ...others] = list(value).map(object);
  const plain = Array.isArray(value) && others.length === 0 && only?.type === "text" ? only.text : undefined;
  return { type: "result", value: plain ?? value, failed };
}

function toolsOf(tool: unknown): Tool[] {
  const { function: inner, function_declarations, functionDeclarations, type } = object(tool);
  const group = function_declarations ?? functionDeclarations;
  if (Array.isArray(group)) return group.flatMap(toolsOf);
  const { name, description, ...definition } = object(inner ?? tool);
  return [{ name: text(name) || text(type) || text(tool) || "tool", description: text(description), definition }];
}
