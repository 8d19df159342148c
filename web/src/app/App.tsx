import { PaneHeader, Panes } from "../ui";

export function App() {
  return (
    <Panes>
      <PaneHeader>Greenroom</PaneHeader>
    </Panes>
  );
}
