import { lazy, useEffect } from "react";
import { create } from "zustand";
import { ErrorBoundary } from "../../ui";

const PaletteDialog = lazy(() => import("./PaletteDialog"));
const useIsOpen = create<boolean>(() => false);

export const PALETTE_SHORTCUT = /Mac|iPhone|iPad/.test(globalThis.navigator?.userAgent ?? "") ? "⌘K" : "Ctrl K";

export function openPalette(): void {
  useIsOpen.setState(true, true);
}

export function Palette() {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (event.key !== "k" || !(event.metaKey || event.ctrlKey) || event.altKey) return;
      event.preventDefault();
      useIsOpen.setState((open) => !open, true);
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  const open = useIsOpen();
  return (
    <ErrorBoundary resetKey={open}>
      {open && <PaletteDialog onClose={() => useIsOpen.setState(false, true)} />}
    </ErrorBoundary>
  );
}
