import type { Team } from "../../../session";
import { Button, plural } from "../../../ui";
import { Intro, List, Row, When } from "./components";
import styles from "./TeamPage.module.css";
import { useLedger } from "./useTeamData";

const REASONS = { set: "Balance set", off: "Switched off", message: "Message", refund: "Returned" };

export function Credits({ team }: { team: Team }) {
  const ledger = useLedger(team.credits);
  const lines = ledger.data?.pages.flatMap((page) => page.items);
  const balance = team.credits ?? null;
  return (
    <>
      <Intro action={balance !== null && <strong className={styles.balance}>{plural(balance, "credit")}</strong>}>
        {balance === null
          ? "Credits are off, so messages are free."
          : "A message costs one credit, which is returned if the agent fails to answer."}{" "}
        The server's operator sets the balance with <code>greenroom credits set</code>.
      </Intro>
      <List label="Ledger" query={ledger} items={lines} empty="The ledger is empty.">
        {({ id, reason, user, change, balance, created_at }) => (
          <Row
            key={id}
            name={REASONS[reason]}
            detail={
              <>
                {user ?? "operator"}, <When moment={created_at} />
              </>
            }
          >
            <span className={styles.figure}>{change.toLocaleString("en-US", { signDisplay: "exceptZero" })}</span>
            <span className={styles.left}>{balance.toLocaleString("en-US")} left</span>
          </Row>
        )}
      </List>
      {ledger.hasNextPage && (
        <Button className={styles.more} busy={ledger.isFetchingNextPage} onClick={() => ledger.fetchNextPage()}>
          Show older
        </Button>
      )}
    </>
  );
}
