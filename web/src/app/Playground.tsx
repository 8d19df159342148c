import { useEffect, useState } from "react";
import {
  AgentGone,
  AgentNotices,
  hasRuntime,
  openAgentDialog,
  useAgent,
  useHeldByLink,
  useIsAgentGone,
  Welcome,
} from "../features/agents";
import { ChatView } from "../features/chat";
import { CompareView } from "../features/compare";
import { refreshHistory } from "../features/history";
import { AgentExitNotice, Inspector } from "../features/inspector";
import { ModelPanel } from "../features/models";
import { OtherTeamOffer } from "../features/team";
import { useConversationValue, useTurnActivity } from "../live";
import { useAddress, useSession, useTeam } from "../session";
import { Button, Empty, ErrorBoundary, Panes, Skeleton, useStartPane } from "../ui";
import { Header } from "./Header";
import { Sidebar } from "./Sidebar";

export function Playground() {
  const { agentId, conversationId, comparing, inspectorOpen, selection, setInspectorOpen } = useSession();
  const [historyOpen, setHistoryOpen] = useHistoryPane(comparing);
  useFollowConversation(conversationId);
  useTurnActivity(() => void refreshHistory());

  const canInspect = comparing ? selection !== null : !!(agentId || conversationId);
  const history = <Sidebar onClose={() => setHistoryOpen(false)} />;
  const inspector = (
    <ErrorBoundary resetKey={selection ?? conversationId} loading={<Skeleton label="Loading the inspector" />}>
      <Inspector />
    </ErrorBoundary>
  );
  return (
    <Panes
      start={{ label: "History", open: historyOpen, onOpenChange: setHistoryOpen, content: history }}
      end={{
        label: "Inspector",
        open: canInspect && inspectorOpen,
        onOpenChange: setInspectorOpen,
        content: inspector,
      }}
      header={
        <Header
          historyOpen={historyOpen}
          onToggleHistory={() => setHistoryOpen(!historyOpen)}
          canInspect={canInspect}
        />
      }
    >
      <AgentExitNotice />
      <ErrorBoundary resetKey={`${agentId} ${conversationId} ${comparing}`} loading={<Skeleton label="Loading" />}>
        {comparing ? <CompareView /> : <Conversation />}
      </ErrorBoundary>
    </Panes>
  );
}

/** Compare closes the history pane without changing the state that is remembered for the chat. */
function useHistoryPane(comparing: boolean) {
  const usual = useStartPane("history");
  const whileComparing = useState(false);
  return comparing ? whileComparing : usual;
}

/** Applies the opened conversation's agent, mode and title to the tab. */
function useFollowConversation(id: string | null) {
  const { agentId, mode, title } = useConversationValue(id, ({ record, turns }) => ({
    agentId: record?.agent_id,
    mode: record?.mode,
    title: record?.title ?? turns[0]?.input.text.slice(0, 80),
  }));
  useEffect(() => {
    const session = useSession.getState();
    if (!agentId || !mode || (agentId === session.agentId && mode === session.mode)) return;
    useSession.setState({ agentId, mode, overrides: {} });
  }, [agentId, mode]);
  useEffect(() => {
    document.title = title ? `${title} · Greenroom` : "Greenroom";
  }, [title]);
}

function Conversation() {
  const { agentId, conversationId, mode } = useSession();
  const agent = useAgent(agentId).data;
  const missing = useConversationValue(conversationId, ({ status }) => status === "not_found");
  const agentGone = useIsAgentGone(agentId);
  const isLinked = useAddress((address) => address.query.agent === agentId);
  const notFound = useTeam() ? "Agent not found or not accessible for current team" : "Agent not found";

  if (missing && conversationId) return <NotFound id={conversationId} />;
  if (!conversationId) {
    if (!agentId || agentGone) return <Welcome title={isLinked ? notFound : undefined} />;
    if (agent && mode === "agent" && !hasRuntime(agent)) return <NoRuntime name={agent.name} />;
  }
  return (
    <>
      <ErrorBoundary>{agentGone && conversationId && <AgentGone conversationId={conversationId} />}</ErrorBoundary>
      {agent && <AgentNotices agent={agent} />}
      {mode === "model" && <ModelPanel />}
      <ChatView />
    </>
  );
}

function NoRuntime({ name }: { name: string }) {
  const actions = (
    <>
      <Button variant="primary" onClick={() => useSession.getState().newChat({ mode: "model" })}>
        Use Model mode
      </Button>
      <Button onClick={() => openAgentDialog("edit")}>Add its address</Button>
    </>
  );
  return (
    <Empty title={`${name} has no runtime`} action={actions}>
      Agent mode talks to a running agent. Give this one an address, or run its prompt against a model.
    </Empty>
  );
}

function NotFound({ id }: { id: string }) {
  const { looking, error } = useHeldByLink(id);
  if (looking) return <Skeleton label="Asking the agent for this conversation" />;
  const startAgain = <Button onClick={() => useSession.getState().newChat()}>Start again</Button>;
  return (
    <OtherTeamOffer what="conversation" id={id}>
      <Empty title="Conversation not found" action={startAgain}>
        It was deleted, or it belongs to another project or user.
        {error && <p>The agent could not be asked for it. {error.message}</p>}
      </Empty>
    </OtherTeamOffer>
  );
}
