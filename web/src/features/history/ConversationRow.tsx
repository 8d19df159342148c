import { CircleAlert, Ellipsis, FileJson, FileText, Pencil, Trash2 } from "lucide-react";
import { type MouseEvent, useRef, useState } from "react";
import type { Schemas } from "../../api";
import { pageHref, useSession } from "../../session";
import {
  cx,
  formatWhen,
  IconButton,
  Input,
  isEnter,
  isEscape,
  Menu,
  MenuItem,
  MenuSeparator,
  toastFailure,
} from "../../ui";
import styles from "./ConversationRow.module.css";
import { highlight } from "./highlight";
import {
  discardConversation,
  type Entry,
  exportConversation,
  renameConversation,
  resumeConversation,
} from "./useConversations";

type Passage = Schemas["Passage"];

const PLACES: Record<string, string> = { reasoning: "Reasoning", tool_call: "Tool", error: "Error", file: "File" };

export function ConversationRow({ entry, onOpen }: { entry: Entry; onOpen: () => void }) {
  const isOpen = useSession((session) => session.conversationId === entry.id);
  const [renaming, setRenaming] = useState(false);
  const wantsRename = useRef(false);
  const link = useRef<HTMLAnchorElement>(null);
  const title = entry.title || "Untitled";
  const inTitle = entry.passages.find((passage) => passage.kind === "title" || passage.text === title);
  const passages = entry.passages.filter((passage) => passage.kind !== "title" && passage.text !== title);

  const linkTo = (turnId?: string | null) => ({
    href: pageHref("playground", { chat: entry.id }),
    onClick(event: MouseEvent) {
      if (event.metaKey || event.ctrlKey || event.shiftKey) return;
      event.preventDefault();
      void resumeConversation(entry.id, turnId ?? undefined);
      onOpen();
    },
  });

  async function finishRenaming(typed: string) {
    try {
      if (typed.trim() && typed.trim() !== title) await renameConversation(entry.id, typed.trim());
      setRenaming(false);
    } catch (error) {
      toastFailure(error); // The field stays, with what was typed.
    }
  }

  return (
    <li className={cx(styles.row, isOpen && styles.open)}>
      <a
        ref={link}
        className={styles.title}
        aria-current={isOpen ? "page" : undefined}
        {...linkTo(entry.passages.find((passage) => passage.turn_id)?.turn_id)}
      >
        {inTitle ? <Marked passage={inTitle} /> : title}
      </a>
      {renaming && (
        <Input
          autoFocus
          aria-label="Title"
          data-takes-escape
          maxLength={200}
          className={styles.rename}
          defaultValue={title}
          onFocus={(event) => event.target.select()}
          onBlur={(event) => finishRenaming(event.target.value)}
          onKeyDown={(event) => {
            if (isEscape(event)) event.currentTarget.value = title;
            else if (!isEnter(event)) return;
            event.preventDefault();
            link.current?.focus();
          }}
        />
      )}
      {passages.length === 0 && entry.preview && <p className={styles.preview}>{entry.preview}</p>}
      {passages.map((passage) => (
        <a
          key={`${passage.turn_id} ${passage.part_id} ${passage.kind} ${passage.attachment_id}`}
          className={styles.passage}
          {...linkTo(passage.turn_id)}
        >
          {PLACES[passage.kind] && <b>{PLACES[passage.kind]} </b>}
          <Marked passage={passage} />
        </a>
      ))}
      <p className={styles.facts}>
        <span className={styles.agent}>{entry.agent_name}</span>
        {entry.failed && (
          <span className={styles.failed}>
            <CircleAlert size={12} /> Failed
          </span>
        )}
        <time dateTime={entry.updated_at}>{formatWhen(entry.updated_at)}</time>
      </p>
      <Menu
        align="start"
        trigger={<IconButton label="Conversation actions" size="sm" icon={<Ellipsis />} className={styles.more} />}
        // The rename field is shown only after the menu has released the focus.
        onCloseAutoFocus={(event) => {
          if (!wantsRename.current) return;
          event.preventDefault();
          wantsRename.current = false;
          setRenaming(true);
        }}
      >
        <MenuItem icon={<Pencil />} onSelect={() => (wantsRename.current = true)}>
          Rename
        </MenuItem>
        <MenuItem icon={<FileText />} onSelect={() => exportConversation(entry.id, "markdown")}>
          Export as Markdown
        </MenuItem>
        <MenuItem icon={<FileJson />} onSelect={() => exportConversation(entry.id, "json")}>
          Export as JSON
        </MenuItem>
        <MenuSeparator />
        <MenuItem icon={<Trash2 />} danger onSelect={() => discardConversation(entry.id)}>
          Delete
        </MenuItem>
      </Menu>
    </li>
  );
}

function Marked({ passage }: { passage: Passage }) {
  return highlight(passage.text, passage.highlights).map(({ start, text, marked }) =>
    marked ? <mark key={start}>{text}</mark> : text,
  );
}
