import { useMutation } from "@tanstack/react-query";
import { UserRound } from "lucide-react";
import { type FormEvent, useCallback, useState } from "react";
import { HubError, whoami } from "../api/client";
import { cache, useIdentity } from "../api/queries";
import { saveToken } from "../api/token";
import { lastMend } from "../mend/useMend";
import { dropDrafts } from "../ui/drafts";
import { Menu } from "../ui/Menu";
import { Page } from "../ui/parts";
import { Refusal } from "../ui/states";

/** What the last reader was shown is forgotten. */
function become(token: string | null, lasting?: boolean) {
  saveToken(token, lasting);
  void cache.resetQueries();
}

/** Unlike an expired token, this leaves nothing for the tab's next user. */
function signOut() {
  dropDrafts();
  lastMend.set(null);
  become(null);
}

async function check(token: string) {
  if (!/^[!-~]+$/.test(token)) {
    throw new HubError({ what: "This is not a token.", hint: "Check that it was copied whole." }, false);
  }
  if ((await whoami(token)).role === "producer") {
    throw new HubError({ what: "This token can only publish.", hint: "Ask for one with the role viewer." }, false);
  }
}

/** `reason` is why the token that was in use no longer serves. */
export function SignIn({ reason }: { reason: Error | null }) {
  const [token, setToken] = useState("");
  const [lasting, setLasting] = useState(false);
  const signing = useMutation({ mutationFn: check, onSuccess: (_, checked) => become(checked, lasting), gcTime: 0 });
  const focus = useCallback((input: HTMLInputElement | null) => input?.focus(), []);

  function submit(event: FormEvent) {
    event.preventDefault();
    signing.mutate(token.trim().replace(/^Bearer\s+/i, ""));
  }

  return (
    <Page title="Sign in">
      <form className="sign-in fields" onSubmit={submit}>
        <h1>Sign in</h1>
        <p className="muted">This hub needs a token.</p>
        <label>
          Token
          <input
            ref={focus}
            type="password"
            autoComplete="current-password"
            required
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </label>
        <label className="tick">
          <input type="checkbox" checked={lasting} onChange={(event) => setLasting(event.target.checked)} />
          Remember it in this browser
        </label>
        <Refusal error={signing.isIdle ? reason : signing.error} />
        <button type="submit" className="button primary" disabled={signing.isPending}>
          Sign in
        </button>
        <small>
          An admin makes one with <code>headwater token create NAME --role viewer</code>
        </small>
      </form>
    </Page>
  );
}

export function Account() {
  const caller = useIdentity();
  if (!caller?.signed_in) return null;
  const name = caller.sender?.replace(/^\w+:/, "") ?? "";
  return (
    <Menu icon={UserRound} label={caller.role.replace(/^./, (first) => first.toUpperCase())}>
      {() => (
        <>
          <p className="wrapping">
            Signed in as <strong>{name}</strong>
          </p>
          <button type="button" className="item" onClick={signOut}>
            Sign out
          </button>
        </>
      )}
    </Menu>
  );
}
