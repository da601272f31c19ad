import { unquoted } from "../text/names";
import { Breakable } from "../ui/Breakable";

/** Twins and their servers differ in the very parts that a short name leaves out. */
export function FullName({ fqn }: { fqn: string }) {
  return (
    <code title={fqn}>
      <Breakable text={unquoted(fqn)} />
    </code>
  );
}
