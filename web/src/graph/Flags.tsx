import { Status } from "../ui/Status";
import type { Flag } from "./scene";

export function Flags({ flags }: { flags: Flag[] }) {
  return flags.map(({ label, tone, state }) =>
    state ? (
      <Status key={label} state={state} />
    ) : (
      <span key={label} className={`status ${tone}`}>
        {label}
      </span>
    ),
  );
}
