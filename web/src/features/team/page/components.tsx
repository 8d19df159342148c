import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Button, ConfirmDialog, Dialog, Failure, formatWhen, Notice, Skeleton } from "../../../ui";
import styles from "./TeamPage.module.css";

export function Intro({ action, children }: { action?: ReactNode; children: ReactNode }) {
  return (
    <div className={styles.intro}>
      <p className="muted">{children}</p>
      {action}
    </div>
  );
}

type ListProps<Item> = {
  label: string;
  query: { error: unknown; refetch: () => unknown };
  items: Item[] | undefined;
  empty?: string;
  children: (item: Item) => ReactNode;
};

export function List<Item>({ label, query, items, empty, children }: ListProps<Item>) {
  if (query.error) return <Failure error={query.error} onRetry={query.refetch} />;
  if (!items) return <Skeleton label={`Loading ${label.toLowerCase()}`} />;
  if (items.length === 0) return <p className={styles.empty}>{empty}</p>;
  return <ul aria-label={label}>{items.map(children)}</ul>;
}

export function Row({ name, detail, children }: { name: ReactNode; detail?: ReactNode; children?: ReactNode }) {
  return (
    <li className={styles.row}>
      <div className={styles.name}>
        <span>{name}</span>
        {detail && <span className="muted">{detail}</span>}
      </div>
      {children}
    </li>
  );
}

export function When({ moment }: { moment: string }) {
  return (
    <time dateTime={moment} title={new Date(moment).toLocaleString()}>
      {formatWhen(moment)}
    </time>
  );
}

type RemovalProps = {
  verb: string;
  name: string;
  consequence: string;
  warning?: string;
  id: string;
  useRemoval: () => UseMutationResult<void, Error, string>;
};

/** Asks for confirmation, because none of these removals can be undone. */
export function RemovalButton({ verb, name, consequence, warning, id, useRemoval }: RemovalProps) {
  const [asking, setAsking] = useState(false);
  const removal = useRemoval();
  function close() {
    setAsking(false);
    removal.reset();
  }
  return (
    <>
      <Button variant="ghost" size="sm" aria-label={`${verb} ${name}`} onClick={() => setAsking(true)}>
        {verb}
      </Button>
      {asking && (
        <ConfirmDialog
          title={`${verb} ${name}?`}
          description={consequence}
          confirmLabel={verb}
          busy={removal.isPending}
          onConfirm={() => removal.mutate(id, { onSuccess: close })}
          onCancel={close}
        >
          {warning && <Notice tone="amber">{warning}</Notice>}
          {removal.isError && <Failure error={removal.error} />}
        </ConfirmDialog>
      )}
    </>
  );
}

type ResultProps = { title: string; description: ReactNode; onClose: () => void; children?: ReactNode };

/** This is a form, so that a stray click outside does not lose a token that is shown only once. */
export function ResultDialog({ onClose, ...rest }: ResultProps) {
  const done = (
    <Button type="submit" variant="primary">
      Done
    </Button>
  );
  return <Dialog {...rest} onOpenChange={onClose} onSubmit={onClose} footer={done} />;
}
