import { useMutation } from "@tanstack/react-query";
import { Columns2, Download, Ellipsis, Play, RotateCw, Square, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ApiError, apiUrl } from "../../../api";
import { useRole, useSession } from "../../../session";
import {
  Button,
  download,
  Failure,
  formatCost,
  formatDuration,
  formatWhen,
  IconButton,
  Menu,
  MenuItem,
  Notice,
  Skeleton,
} from "../../../ui";
import { OtherTeamOffer } from "../../team";
import { CompareDialog } from "../grid/CompareDialog";
import { GridReport } from "../grid/GridReport";
import { Trend } from "../grid/Trend";
import { useOverview } from "../grid/useGrid";
import { MainPane } from "../MainPane";
import { RecordingItems } from "../RecordingItems";
import {
  deleteRun,
  type NewRun,
  type Run,
  stopRun,
  type TracePlace,
  useRun,
  useStartRun,
  useTestList,
} from "../useTests";
import { CaseView } from "./CaseView";
import styles from "./Report.module.css";
import { Status } from "./Status";
import { inReadingOrder, isTrial, SOURCES, whatChanged } from "./summary";

const MOST_OPEN = 10;
const CUT_SHORT = {
  cancelled: "This run was stopped before its end.",
  interrupted: "Greenroom stopped during this run. Run it again for the other results.",
};

type Props = { toggle: ReactNode; traced?: TracePlace; onTrace: (place: TracePlace) => void };

export function Report({ id, ...rest }: Props & { id: string }) {
  const { data: run, error, refetch } = useRun(id);
  if (run) return <Loaded run={run} error={error} {...rest} />;
  const state = error ? <Failure error={error} onRetry={refetch} /> : <Skeleton label="Loading the report" />;
  return (
    <MainPane toggle={rest.toggle} title="Run report">
      {error instanceof ApiError && error.status === 404 ? (
        <OtherTeamOffer what="run" id={id}>
          {state}
        </OtherTeamOffer>
      ) : (
        state
      )}
    </MainPane>
  );
}

function Loaded({ run, error, toggle, traced, onTrace }: Props & { run: Run; error: Error | null }) {
  const start = useStartRun();
  const act = useMutation({ mutationFn: (work: () => Promise<unknown>) => work() });
  const { data: overview, error: unread } = useOverview(run);
  const problem = error ?? unread ?? start.error ?? act.error;
  const rates = new Map(overview?.rates.map((rate) => [rate.path, rate]));
  const compared = run.cases.some((each) => each.previous);
  const done = run.passed + run.failed + run.errors;
  const left = run.total - done;
  const [choseGrid, setChoseGrid] = useState(false);
  const asGrid = run.is_grid || choseGrid;
  const hasChanges = !!(overview?.counts.broke || overview?.counts.fixed);
  const ceiling = run.options.max_cost_usd;
  return (
    <MainPane
      toggle={toggle}
      title={run.title}
      wide={asGrid}
      actions={<Actions run={run} start={start.mutate} act={act.mutate} />}
    >
      <div role="status" className={styles.totals}>
        {run.failed > 0 && <Status status="failed" count={run.failed} />}
        {run.errors > 0 && <Status status="error" count={run.errors} />}
        {run.passed > 0 && <Status status="passed" count={run.passed} />}
        {left > 0 && run.status !== "running" && <Status status="skipped" count={left} />}
        {left > 0 &&
          run.status === "running" &&
          (run.is_grid ? <span>{left} to go</span> : <Status status="running" count={left} />)}
        {run.met && run.passed < run.total && <span>Every pass rate is met</span>}
        <span className={styles.figures}>
          {[
            `${run.total} in all`,
            (run.is_grid || ceiling) && overview?.spent,
            ceiling && `ceiling ${formatCost(ceiling)}`,
            run.duration_ms != null && formatDuration(run.duration_ms),
            formatWhen(run.started_at),
            SOURCES[run.source],
          ]
            .filter(Boolean)
            .join(" · ")}
        </span>
      </div>
      {run.is_grid && run.status === "running" && (
        <progress aria-label="Progress" className={styles.progress} value={done} max={run.total} />
      )}
      {run.status === "completed" && !asGrid && !isTrial(run) && (
        <p className={styles.changes}>
          {whatChanged(run.cases)}
          {hasChanges && overview?.changes[0]?.within_chance && ". The difference is within chance."}
        </p>
      )}
      {(run.status === "cancelled" || run.status === "interrupted") && (
        <Notice tone="amber">{overview?.stopped_because ?? CUT_SHORT[run.status]}</Notice>
      )}
      {problem && <Failure error={problem} />}
      {!run.is_grid && hasChanges && (
        <div>
          <Button size="sm" onClick={() => setChoseGrid(!choseGrid)}>
            {choseGrid ? "Show the steps" : "Show old and new answers"}
          </Button>
        </div>
      )}
      {asGrid && overview && <GridReport run={run} overview={overview} traced={traced} onTrace={onTrace} />}
      {!asGrid && (
        <ul aria-label="Results">
          {inReadingOrder(run.cases).map((result, index) => (
            <CaseView
              key={result.position}
              runId={run.id}
              result={result}
              rate={rates.get(result.path)}
              startsOpen={run.total === 1 || (result.status !== "passed" && index < MOST_OPEN)}
              compared={compared}
              onTrace={onTrace}
            />
          ))}
        </ul>
      )}
      {overview && <Trend overview={overview} />}
    </MainPane>
  );
}

type ActionProps = {
  run: Run;
  start: (wanted: NewRun) => void;
  act: (work: () => Promise<unknown>) => void;
};

function Actions({ run, start, act }: ActionProps) {
  const mayChange = useRole() !== "viewer";
  const asked = new Set(run.paths);
  const again = useTestList().data?.filter(({ path }) => mayChange && !isTrial(run) && asked.has(path)) ?? [];
  const [comparing, setComparing] = useState(false);
  const unpassed = new Set(
    useOverview(run)
      .data?.rates.filter(({ met, not_reached, total }) => !met && not_reached < total)
      .map(({ path }) => path),
  );
  const failed = again.filter(({ path }) => unpassed.has(path));
  // Running again never records, because recording replaces files.
  const mode = run.source === "replay" ? "replay" : "live";
  const rerun = (tests: { path: string }[]) => start({ ...run.options, mode, paths: tests.map(({ path }) => path) });
  const file = (format: string) => download(apiUrl(`/test-runs/${run.id}/report`, { format }));
  const remove = () => act(() => deleteRun(run.id).then(() => useSession.getState().navigate("tests")));

  if (run.status === "running") {
    return (
      <Button icon={<Square />} disabled={!mayChange} onClick={() => act(() => stopRun(run.id))}>
        Stop
      </Button>
    );
  }
  return (
    <>
      {failed.length > 0 && failed.length < again.length && (
        <Button icon={<RotateCw />} onClick={() => rerun(failed)}>
          Run failed
        </Button>
      )}
      {mayChange && run.again && (
        <Button icon={<Play />} onClick={() => run.again && start(run.again)}>
          Run again
        </Button>
      )}
      {again.length > 0 && (
        <Button icon={<Play />} onClick={() => rerun(again)}>
          {mode === "replay" ? "Replay again" : "Run again"}
        </Button>
      )}
      {run.is_grid && (
        <Button icon={<Download />} onClick={() => file("csv")}>
          Export CSV
        </Button>
      )}
      {comparing && (
        <CompareDialog
          tests={run.again ?? { paths: again.map(({ path }) => path) }}
          from={run.options}
          onClose={() => setComparing(false)}
        />
      )}
      <Menu trigger={<IconButton label="More" icon={<Ellipsis />} />}>
        <MenuItem
          icon={<Columns2 />}
          disabled={!mayChange || !(run.again || again.length > 0)}
          onSelect={() => setComparing(true)}
        >
          Change and compare…
        </MenuItem>
        <RecordingItems tests={again} run={start} />
        {!run.is_grid && (
          <MenuItem icon={<Download />} onSelect={() => file("csv")}>
            Export CSV
          </MenuItem>
        )}
        <MenuItem icon={<Download />} disabled={run.status !== "completed"} onSelect={() => file("html")}>
          Download as HTML
        </MenuItem>
        <MenuItem icon={<Download />} disabled={run.status !== "completed"} onSelect={() => file("junit")}>
          Download as JUnit XML
        </MenuItem>
        <MenuItem icon={<Trash2 />} danger disabled={!mayChange} onSelect={remove}>
          Delete this report
        </MenuItem>
      </Menu>
    </>
  );
}
