import { type ReactNode, useState } from "react";
import { stringifyJson } from "../../../api";
import { Button, cx, JsonView, plural } from "../../../ui";
import type { Block, Message, ModelCall } from "../queries";
import styles from "./Details.module.css";
import { Fold, LongText, Nothing, Value } from "./pieces";

const MESSAGES_AT_ONCE = 60;
const ONE_LINE = 80;

export function WholeCall({ call: { messages, tools, parameters, replies } }: { call: ModelCall }) {
  return (
    <>
      <Transcript label="Sent to the model" messages={messages} />
      <CallEnding tools={tools.map(({ name }) => name)} parameters={parameters} replies={replies}>
        <ToolDefinitions tools={tools} />
      </CallEnding>
    </>
  );
}

type EndingProps = Pick<ModelCall, "parameters" | "replies"> & { tools: string[]; children: ReactNode };

/** What follows a call's messages. The children are the tools' definitions. */
export function CallEnding({ tools, parameters, replies, children }: EndingProps) {
  const names = Object.keys(parameters);
  return (
    <>
      {(tools.length > 0 || names.length > 0) && (
        <div>
          {tools.length > 0 && (
            <Fold title={`Tools offered (${tools.length})`} note={tools.join(", ")}>
              {children}
            </Fold>
          )}
          {names.length > 0 && (
            <Fold
              title="Parameters"
              note={names.map((name) => `${name} ${stringifyJson(parameters[name]).slice(0, 40)}`).join(", ")}
            >
              <JsonView value={parameters} />
            </Fold>
          )}
        </div>
      )}
      {replies.length > 0 && (
        <div className={styles.reply}>
          <Transcript label="The model's reply" messages={replies.map((reply) => ({ ...reply, role: "reply" }))} />
        </div>
      )}
    </>
  );
}

export function ToolDefinitions({ tools }: Pick<ModelCall, "tools">) {
  return tools.map(({ name, description, definition }, index) => (
    <Fold key={index} title={name} note={description.slice(0, 200)} open={tools.length === 1}>
      <LongText text={description} />
      <JsonView value={definition} openDepth={4} />
    </Fold>
  ));
}

/** A long one shows its opening message, usually the system prompt, and its latest ones. */
export function Transcript({ label, messages }: { label: string; messages: Message[] }) {
  const [shown, setShown] = useState(MESSAGES_AT_ONCE);
  const skipped = Math.max(messages.length - 1 - shown, 0);
  if (messages.length === 0) return null;
  return (
    <ol aria-label={label} className={styles.transcript}>
      {[...messages.entries()].map(([index, message]) => {
        if (index === 0 || index > skipped) return <MessageView key={index} message={message} />;
        return (
          index === 1 && (
            <li key="skipped">
              <Button size="sm" onClick={() => setShown(shown * 5)}>
                Show earlier ({plural(skipped, "message")})
              </Button>
            </li>
          )
        );
      })}
    </ol>
  );
}

function MessageView({ message: { role, blocks } }: { message: Message }) {
  return (
    <li className={styles.message}>
      <span className={styles.role}>{role}</span>
      <div className={styles.blocks}>
        {blocks.length === 0 && <Nothing>(empty)</Nothing>}
        {[...blocks.entries()].map(([index, block]) => (
          <BlockView key={index} block={block} />
        ))}
      </div>
    </li>
  );
}

function BlockView({ block }: { block: Block }) {
  switch (block.type) {
    case "text":
      return <LongText text={block.text} />;
    case "reasoning":
      return (
        <div className={styles.reasoning}>
          <span className="visually-hidden">Reasoning: </span>
          <LongText text={block.text} />
        </div>
      );
    case "call":
      return <LongText mono text={`${block.name}(${asText(block.value)})`} />;
    case "result":
      return (
        <div className={cx(block.failed && styles.failed)}>
          {block.failed && "error"}
          {asText(block.value).length <= ONE_LINE ? (
            <LongText mono text={asText(block.value)} />
          ) : (
            <Value value={block.value} />
          )}
        </div>
      );
    case "other":
      return (
        <Fold title={block.label}>
          <Value value={block.value} />
        </Fold>
      );
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : stringifyJson(value);
}
