import { PanelLeft, Plus } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useAddress, useRole, useSession } from "../../session";
import { Button, Empty, Failure, IconButton, Panes, Skeleton, useLayout, useStartPane } from "../../ui";
import { TurnInspector } from "../inspector";
import { CellPane } from "./grid/CellPane";
import { Lists } from "./Lists";
import { MainPane } from "./MainPane";
import { Report } from "./reports/Report";
import { NewTest, SavedTest } from "./TestView";
import { type TracePlace, useCaseResult, useTestList } from "./useTests";

export default function TestsPage() {
  const { run, test, new: isNew } = useAddress((address) => address.query);
  const [listOpen, setListOpen] = useStartPane("tests");
  const { drawer } = useLayout();
  const shown = `${run} ${test}`;
  const [traced, setTraced] = useState<{ shown: string; place: TracePlace }>();
  const place = traced?.shown === shown ? traced.place : undefined;
  const closeTrace = () => setTraced(undefined);

  const toggle = (
    <IconButton
      label="Suites and runs"
      icon={<PanelLeft />}
      aria-expanded={listOpen}
      onClick={() => setListOpen(!listOpen)}
    />
  );
  const shared = { toggle, onTrace: (next: TracePlace) => setTraced({ shown, place: next }) };
  const lists = <Lists onChosen={() => drawer && setListOpen(false)} />;
  const trace = place?.from ? (
    <CellPane
      key={place.from.cell.position}
      place={place}
      {...place.from}
      onTrace={shared.onTrace}
      onClose={closeTrace}
    />
  ) : (
    place && <Trace place={place} onClose={closeTrace} />
  );
  return (
    <Panes
      start={{ label: "Suites and runs", open: listOpen, onOpenChange: setListOpen, content: lists }}
      end={{ label: "Inspector", open: !!place, onOpenChange: closeTrace, content: trace }}
    >
      {run && <Report key={run} id={run} traced={place} {...shared} />}
      {!run && test && <SavedTest key={test} path={test} {...shared} />}
      {!run && !test && (isNew ? <NewTest {...shared} /> : <Start toggle={toggle} />)}
    </Panes>
  );
}

function Trace({ place, onClose }: { place: TracePlace; onClose: () => void }) {
  const { data, error, refetch } = useCaseResult(place.runId, place.position);
  const turn = data?.turns[place.turn];
  if (!turn) return error ? <Failure error={error} onRetry={refetch} /> : <Skeleton label="Loading the trace" />;
  return <TurnInspector turn={turn} result={place} onClose={onClose} />;
}

/** Opens the first test that needs attention, if there are any tests. */
function Start({ toggle }: { toggle: ReactNode }) {
  const { data: tests, error, refetch, isFetchedAfterMount } = useTestList();
  const { navigate } = useSession.getState();
  const mayWrite = useRole() !== "viewer";
  const first = isFetchedAfterMount && (tests?.find((each) => each.last_status === "failed") ?? tests?.[0])?.path;
  useEffect(() => {
    if (first) navigate("tests", { test: first }, { replace: true });
  }, [first, navigate]);

  const next = (
    <>
      <Button variant="primary" onClick={() => navigate("playground")}>
        Go to the playground
      </Button>
      {mayWrite && (
        <Button icon={<Plus />} onClick={() => navigate("tests", { new: "1" })}>
          Write a test
        </Button>
      )}
    </>
  );
  return (
    <MainPane toggle={toggle} title="Tests">
      {error && <Failure error={error} onRetry={refetch} />}
      {tests?.length === 0 && (
        <Empty title="No tests yet" action={next}>
          Talk to an agent, then choose "Export Session as Test Case" to keep the conversation as a test.
        </Empty>
      )}
    </MainPane>
  );
}
