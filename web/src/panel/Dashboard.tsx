import { ExternalLink } from "lucide-react";
import type { Description } from "../api/types";
import type { Place } from "../shell/place";
import { isOfBiTool, nameOf, platformLabel } from "../text/names";
import { AssetLink, isOnTheWeb } from "../ui/links";
import { Few, Section } from "../ui/parts";

/** A dashboard's charts or a chart's dashboards, and the way to it in its own tool. */
export function Dashboard({ shown: { fqn, kind, business, charts, dashboards } }: { shown: Description }) {
  if (kind !== "report" && kind !== "chart") return null;
  return (
    <>
      {business.url && isOnTheWeb(business.url) && (
        <div className="section">
          <a className="button" href={business.url} title={business.url} target="_blank" rel="noreferrer">
            <ExternalLink aria-hidden /> Open{" "}
            {isOfBiTool(fqn) ? `in ${platformLabel(nameOf(fqn).platform)}` : `the ${kind}`}
          </a>
        </div>
      )}
      {kind === "chart" && (
        <Section title="Dashboards">
          <Parts assets={dashboards} kind="report" />
        </Section>
      )}
      {Boolean(charts?.length) && (
        <Section title="Charts">
          <Parts assets={charts} kind="chart" />
        </Section>
      )}
    </>
  );
}

export function Parts({ assets = [], kind, to }: { assets?: string[]; kind: string; to?: Place }) {
  if (!assets.length) return <p className="muted">None that the hub knows of.</p>;
  return (
    <Few items={assets} first={8}>
      {(some) => (
        <ul className="entries">
          {some.map((fqn) => (
            <li key={fqn}>
              <AssetLink fqn={fqn} kind={kind} to={{ asset: fqn, ...to }} />
            </li>
          ))}
        </ul>
      )}
    </Few>
  );
}
