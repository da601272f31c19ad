/** What an editor can do about an incident. */

import { Bell, BellOff, Check } from "lucide-react";
import type { FormEvent } from "react";
import { useEdit } from "../api/queries";
import { DAY, timeText } from "../text/format";
import { useDraft } from "../ui/drafts";
import { Menu } from "../ui/Menu";
import { Refusal } from "../ui/states";

const MUTED_DAYS = { "For a day": 1, "For a week": 7, "Until it is unmuted": 0 };

export function Acknowledge({ incident }: { incident: string }) {
  const [note = "", setNote] = useDraft<string>("acknowledgement", incident);
  const saving = useEdit("acknowledge");

  function submit(event: FormEvent) {
    event.preventDefault();
    saving.mutateAsync({ incident, note: note.trim() || undefined, only_first: true }).then(
      () => setNote(undefined),
      () => {},
    );
  }

  return (
    <Menu icon={Check} label="Acknowledge">
      {() => (
        <>
          <p>Say that it is being seen to. Nobody else will be alerted, and it stays here until it is resolved.</p>
          <form className="fields" onSubmit={submit}>
            <label>
              Note, if you like
              <input value={note} onChange={(event) => setNote(event.target.value || undefined)} />
            </label>
            <Refusal error={saving.error} />
            <div className="actions">
              <button type="submit" className="button primary" disabled={saving.isPending}>
                Confirm
              </button>
            </div>
          </form>
        </>
      )}
    </Menu>
  );
}

export function Mute({ asset }: { asset: string }) {
  const saving = useEdit("mute");
  return (
    <Menu icon={BellOff} label="Mute">
      {() => (
        <>
          <p>Set aside all incidents that this asset causes, and send no alerts for them.</p>
          {Object.entries(MUTED_DAYS).map(([label, days]) => (
            <button
              key={label}
              type="button"
              className="item"
              disabled={saving.isPending}
              onClick={() => saving.mutate({ asset, until: days ? timeText(Date.now() + days * DAY) : undefined })}
            >
              {label}
            </button>
          ))}
          <Refusal error={saving.error} />
        </>
      )}
    </Menu>
  );
}

export function Unmute({ asset }: { asset: string }) {
  const saving = useEdit("unmute");
  return (
    <>
      <Refusal error={saving.error} />
      <button type="button" className="button" disabled={saving.isPending} onClick={() => saving.mutate({ asset })}>
        <Bell aria-hidden /> Unmute
      </button>
    </>
  );
}
