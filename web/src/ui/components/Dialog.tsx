import { X } from "lucide-react";
import { Dialog as RadixDialog } from "radix-ui";
import { type FormEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { cx, ignoreComposingEnter } from "../browser";
import { Button, IconButton } from "./Button";
import styles from "./Dialog.module.css";
import { Failure } from "./States";

type ModalProps = {
  open?: boolean;
  onOpenChange: (open: boolean) => void;
  label: string;
  className?: string;
  /** A stray click outside must not throw away what was typed. */
  holdsInput?: boolean;
  /** Escape closes the modal unless this prevents it. */
  onEscape?: (event: KeyboardEvent) => void;
  children: ReactNode;
};

/** Recently focused elements are kept, because the menu item or dialog that opened this one is gone when it closes. */
let recentlyFocused: HTMLElement[] = [];
globalThis.addEventListener?.("focusin", ({ target }) => {
  if (target instanceof HTMLElement)
    recentlyFocused = [...recentlyFocused.filter((each) => each.isConnected).slice(-200), target];
});

/** Shows an unstyled modal. The focus moves in, stays in, and returns to where it was. */
export function Modal({ open = true, onOpenChange, label, className, holdsInput, onEscape, children }: ModalProps) {
  // This is read before the content mounts, because `onOpenAutoFocus` is not called if a field takes the focus.
  const opener = useRef(document.activeElement);
  const content = useRef<HTMLDivElement>(null);
  return (
    <RadixDialog.Root open={open} onOpenChange={onOpenChange}>
      <RadixDialog.Portal>
        <RadixDialog.Overlay className={styles.scrim} />
        <RadixDialog.Content
          ref={content}
          className={cx(styles.modal, className)}
          aria-describedby={undefined}
          onOpenAutoFocus={(event) => {
            event.preventDefault();
            opener.current = document.activeElement;
            const field = content.current?.querySelector<HTMLElement>(":is(input, textarea):read-write");
            (holdsInput && field ? field : content.current)?.focus();
          }}
          onCloseAutoFocus={(event) => {
            event.preventDefault();
            const back = [...recentlyFocused, opener.current].findLast(
              (each) => each?.isConnected && each !== document.body,
            );
            if (back instanceof HTMLElement && document.activeElement === document.body) back.focus();
          }}
          onEscapeKeyDown={(event) => {
            const forField = event.target instanceof Element && event.target.matches("[data-takes-escape]");
            if (event.isComposing || forField) event.preventDefault();
            else onEscape?.(event);
          }}
          onInteractOutside={(event) => holdsInput && event.preventDefault()}
        >
          <RadixDialog.Title hidden aria-label={label} />
          {children}
        </RadixDialog.Content>
      </RadixDialog.Portal>
    </RadixDialog.Root>
  );
}

type DialogProps = Pick<ModalProps, "open" | "onOpenChange"> & {
  title: string;
  description?: ReactNode;
  footer?: ReactNode;
  size?: "sm" | "md" | "lg" | "xl";
  /** When this is set, the dialog is a form, and Enter and a `type="submit"` button call it. */
  onSubmit?: () => void;
  /** What was typed outlives the dialog, so closing it needs no warning. */
  keepsInput?: boolean;
  children?: ReactNode;
};

export function Dialog({
  title,
  description,
  footer,
  size = "md",
  onSubmit,
  keepsInput,
  children,
  ...modal
}: DialogProps) {
  // A form may hold secrets, so its text is not stored. It is guarded against a stray Escape or reload instead.
  const [typing, setTyping] = useState<"none" | "unsaved" | "warned" | "submitted">("none");
  const isUnsaved = typing === "unsaved" || typing === "warned";
  useEffect(() => {
    if (!isUnsaved) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isUnsaved]);

  function warnOnce(event: KeyboardEvent) {
    if (typing === "none" || typing === "warned") return;
    event.preventDefault();
    setTyping("warned");
  }

  function submit(event: FormEvent) {
    event.preventDefault();
    event.stopPropagation();
    if (isUnsaved) setTyping("submitted");
    onSubmit?.();
  }

  const inside = (
    <>
      <div className={styles.head}>
        <h2>{title}</h2>
        <IconButton label="Close" icon={<X />} onClick={() => modal.onOpenChange(false)} />
        {description && <p>{description}</p>}
        {typing === "warned" && <p role="alert">Press Escape again to close this, and lose what is not saved.</p>}
      </div>
      {children && <div className={styles.body}>{children}</div>}
      {footer && <div className={styles.foot}>{footer}</div>}
    </>
  );
  return (
    <Modal
      {...modal}
      label={title}
      holdsInput={!!onSubmit}
      onEscape={warnOnce}
      className={cx(styles.dialog, styles[size])}
    >
      {onSubmit ? (
        <form
          className={styles.form}
          onSubmit={submit}
          onChange={() => keepsInput || setTyping("unsaved")}
          onKeyDown={ignoreComposingEnter}
        >
          {inside}
        </form>
      ) : (
        inside
      )}
    </Modal>
  );
}

type ConfirmProps = Pick<DialogProps, "title" | "description" | "children"> & {
  confirmLabel: string;
  cancelLabel?: string;
  variant?: "danger" | "primary";
  busy?: boolean;
  onConfirm: () => void;
  onCancel: () => void;
};

export function ConfirmDialog(props: ConfirmProps) {
  const { confirmLabel, cancelLabel = "Cancel", variant = "danger", busy, onConfirm, onCancel, ...dialog } = props;
  const footer = (
    <>
      <Button onClick={onCancel}>{cancelLabel}</Button>
      <Button variant={variant} busy={busy} onClick={onConfirm}>
        {confirmLabel}
      </Button>
    </>
  );
  return <Dialog {...dialog} size="sm" onOpenChange={onCancel} footer={footer} />;
}

type FormProps = Pick<DialogProps, "title" | "description" | "children"> & {
  submitLabel: string;
  disabled?: boolean;
  /** The request that submitting starts. Its progress and its error are shown. */
  change: { isPending: boolean; error?: unknown };
  /** This is placed before the submit button. */
  otherAction?: ReactNode;
  onSubmit: () => void;
  onClose: () => void;
};

export function FormDialog({ submitLabel, disabled, change, otherAction, onClose, children, ...dialog }: FormProps) {
  const footer = (
    <>
      {otherAction}
      <Button type="submit" variant="primary" disabled={disabled} busy={change.isPending}>
        {submitLabel}
      </Button>
    </>
  );
  return (
    <Dialog {...dialog} size="sm" onOpenChange={onClose} footer={footer}>
      {children}
      {!!change.error && <Failure error={change.error} />}
    </Dialog>
  );
}
