import { SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import { Button, Dialog, IconButton } from "../../ui";
import { type EditorProps, ModelChoice } from "./ModelChoice";
import styles from "./Models.module.css";
import { PromptTabs } from "./PromptTabs";
import { differences } from "./settings";

/** Model mode where there is room for one row only: the prompt opens in a dialog. */
export function ModelSettings(editor: EditorProps) {
  const [open, setOpen] = useState(false);
  const { provider: _provider, model: _model, ...edited } = differences(editor.agent, editor.overrides);
  const prompt = editor.overrides.system_prompt ?? editor.agent.system_prompt;
  return (
    <div className={styles.inside}>
      <ModelChoice {...editor} />
      <div className={styles.summary}>
        <p>{prompt || "No system prompt"}</p>
        <IconButton
          label="Prompt and parameters"
          size="sm"
          icon={<SlidersHorizontal />}
          marked={Object.keys(edited).length > 0}
          onClick={() => setOpen(true)}
        />
      </div>
      {open && (
        <Dialog
          title="Prompt and parameters"
          onOpenChange={() => {
            // Escape leaves no field, and leaving is what commits it.
            if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
            setOpen(false);
          }}
          footer={<Button onClick={() => setOpen(false)}>Done</Button>}
        >
          <PromptTabs {...editor} />
        </Dialog>
      )}
    </div>
  );
}
