import { Bot, CircleDot, ShieldCheck, Sparkles, Wrench } from "lucide-react";
import type { Step } from "../../live";

const ICONS = { agent: Bot, model: Sparkles, tool: Wrench, guardrail: ShieldCheck, other: CircleDot };

export function KindIcon({ kind }: { kind: Step["kind"] }) {
  const Icon = ICONS[kind] ?? CircleDot;
  return <Icon size={14} color="var(--text-muted)" aria-hidden />;
}
