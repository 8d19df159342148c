import type { ReactNode } from "react";

export const AuthGate = ({ children }: { children: ReactNode }) => children;
export const TeamSwitcher = () => null;
export const CreditBalance = () => null;
export const ShareButton = (_: { conversationId: string }) => null;
export const TeamPage = () => null;
export const useRole = (): "admin" | "member" | "viewer" => "admin";
