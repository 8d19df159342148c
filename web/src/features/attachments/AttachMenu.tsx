import { MonitorUp, Paperclip, Plus } from "lucide-react";
import { useRef } from "react";
import { useCommands } from "../../session";
import { IconButton, Menu, MenuItem } from "../../ui";
import { takeScreenshot, whyNoScreenshot } from "./screenshot";
import type { Attachments } from "./useAttachments";

export function AttachMenu({ files }: { files: Pick<Attachments, "add" | "report" | "whyOff"> }) {
  const picker = useRef<HTMLInputElement>(null);
  const pick = () => picker.current?.click();

  function screenshot() {
    const unavailable = whyNoScreenshot();
    if (unavailable) files.report(unavailable);
    else takeScreenshot().then((file) => file && files.add([file]), files.report);
  }

  const commands = [
    { group: "Chat", label: "Attach files", run: pick },
    { group: "Chat", label: "Take a screenshot", run: screenshot },
  ];
  useCommands(files.whyOff ? [] : commands);

  if (files.whyOff) return <IconButton label="Attach" tooltip={files.whyOff} icon={<Plus />} aria-disabled />;
  return (
    <>
      <Menu align="start" side="top" trigger={<IconButton label="Attach" icon={<Plus />} />}>
        <MenuItem icon={<Paperclip />} onSelect={pick}>
          Attach files
        </MenuItem>
        <MenuItem icon={<MonitorUp />} onSelect={screenshot}>
          Take a screenshot
        </MenuItem>
      </Menu>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          void files.add([...(target.files ?? [])]);
          target.value = ""; // so that the same file can be picked again
        }}
      />
    </>
  );
}
