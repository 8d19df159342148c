import { openAgentDialog } from "../features/agents";
import { importConversation } from "../features/history";
import { useRole } from "../features/team";
import { useCommands, useSession } from "../session";
import { setTheme } from "../ui";

export function useAppCommands(): void {
  const { newChat, navigate } = useSession.getState();
  const changing = [
    { label: "Import a conversation", run: importConversation },
    { label: "Add an agent", group: "Agents", run: () => openAgentDialog("add") },
  ];
  useCommands([
    { label: "New chat", run: () => newChat() },
    ...(useRole() === "viewer" ? [] : changing),
    { label: "Playground", group: "Go to", run: () => navigate("playground") },
    { label: "Tests", group: "Go to", run: () => navigate("tests") },
    { label: "Settings", group: "Go to", run: () => navigate("settings") },
    { label: "Light theme", group: "Theme", run: () => setTheme("light") },
    { label: "Dark theme", group: "Theme", run: () => setTheme("dark") },
    { label: "Follow the system's theme", group: "Theme", run: () => setTheme("system") },
  ]);
}
