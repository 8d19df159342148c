import { useEffect } from "react";
import { AgentDialogs } from "../features/agents";
import { Palette } from "../features/palette";
import { SettingsPage } from "../features/settings";
import { AuthGate, TeamPage } from "../features/team";
import { TestsPage } from "../features/tests";
import { useAddress, useProject } from "../session";
import { Empty, ErrorBoundary, Failure, Skeleton } from "../ui";
import styles from "./App.module.css";
import { Banners } from "./Banners";
import { TopBar } from "./Navigation";
import { Playground } from "./Playground";
import { useAppCommands } from "./useAppCommands";
import { useOpening } from "./useOpening";

const PAGES = {
  tests: { title: "Tests", View: TestsPage },
  settings: { title: "Settings", View: SettingsPage },
  team: { title: "Team", View: TeamPage },
};

export function App() {
  return (
    <AuthGate>
      <Frame />
    </AuthGate>
  );
}

function Frame() {
  const page = useAddress((address) => address.page);
  const project = useProject();
  const opened = useOpening(project.data);
  useAppCommands();
  if (!project.data && project.isError) {
    return (
      <Empty>
        <Failure error={project.error} onRetry={project.refetch} />
      </Empty>
    );
  }
  if (!opened) return null;
  return (
    <div className={styles.app}>
      <Banners />
      {page === "playground" ? <Playground /> : <OtherPage page={page} />}
      <AgentDialogs />
      <Palette />
    </div>
  );
}

function OtherPage({ page }: { page: keyof typeof PAGES }) {
  const { title, View } = PAGES[page];
  useEffect(() => {
    document.title = `${title} · Greenroom`;
  }, [title]);
  return (
    <>
      <TopBar />
      <ErrorBoundary resetKey={page} loading={<Skeleton label={`Loading ${title}`} />}>
        <View />
      </ErrorBoundary>
    </>
  );
}
