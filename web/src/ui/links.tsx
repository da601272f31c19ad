import { Cog } from "lucide-react";
import type { ComponentProps, MouseEvent, ReactNode } from "react";
import { go, hrefOf, type Place, useTime } from "../shell/place";
import { nameOf } from "../text/names";
import { useJobNames, useNames } from "../text/useNames";
import { AssetIcon } from "./AssetIcon";
import { Breakable } from "./Breakable";
import { Clipped } from "./Clipped";

export function Link({ to, ...rest }: { to: Place } & ComponentProps<"a">) {
  useTime(); // the address changes with it
  function onClick(event: MouseEvent) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  }
  return <a href={hrefOf(to)} onClick={onClick} {...rest} />;
}

type Labelled = { fqn: string; kind?: string; name?: string | null };

export function AssetLink({ fqn, kind, name, to }: Labelled & { to?: Place }) {
  return (
    <Link to={to ?? { asset: fqn }} className="asset-link" title={fqn}>
      <AssetLabel fqn={fqn} kind={kind} name={name} />
    </Link>
  );
}

export function AssetLabel({ fqn, kind, name }: Labelled) {
  const short = useNames([{ fqn, name }]);
  return (
    <>
      <span className="two-lines">
        <strong>
          <Breakable text={short(fqn)} />
        </strong>
        <Clipped as="small" text={nameOf(fqn).whereabouts} />
      </span>
      <AssetIcon fqn={fqn} kind={kind} />
    </>
  );
}

/** An asset or one of its columns, in running text. */
export function AssetName({ fqn, column }: { fqn: string; column?: string | null }) {
  return <Breakable text={useNames([fqn])(fqn, column)} />;
}

export function JobName({ job }: { job: string }) {
  return <Breakable text={useJobNames([job])(job)} />;
}

/** As an asset's label, for a job among assets. */
export function JobLabel({ name, namespace }: { name: string; namespace: string }) {
  return (
    <>
      <span className="two-lines">
        <strong>
          <Breakable text={name} />
        </strong>
        <Clipped as="small" text={namespace ? `Job · ${namespace}` : "Job"} />
      </span>
      <span className="asset-icon hue-6">
        <Cog aria-hidden />
      </span>
    </>
  );
}

export function JobLink({ job }: { job: string }) {
  return (
    <Link to={{ job }} title={job}>
      <JobName job={job} />
    </Link>
  );
}

export function RunLink({ run, job, children }: { run: string; job: string | null; children?: ReactNode }) {
  return (
    <Link to={{ run, job: job ?? undefined }} title={run}>
      {children ?? <code>{run.length > 24 ? `${run.slice(0, 8)}…${run.slice(-6)}` : run}</code>}
    </Link>
  );
}

export const isOnTheWeb = (url: string) => /^https?:\/\//i.test(url);

/** Someone else's address is a link only if it is one to the web. */
export function OutsideLink({ url, children }: { url: string; children?: string }) {
  if (!isOnTheWeb(url)) return url;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {children ?? url}
    </a>
  );
}
