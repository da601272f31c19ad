import { useMutation } from "@tanstack/react-query";
import { FileCheck } from "lucide-react";
import { HubError, receipt } from "../api/client";
import { useRead } from "../api/queries";
import type { Description } from "../api/types";
import { ExplainView } from "../explain/ExplainView";
import { columnsOf, useAsset } from "../panel/useAsset";
import { around, go, usePlace } from "../shell/place";
import { nameOf, titleOf } from "../text/names";
import { exactly } from "../text/period";
import { useNames } from "../text/useNames";
import { AssetIcon } from "../ui/AssetIcon";
import { Choice } from "../ui/Choice";
import { Clipped } from "../ui/Clipped";
import { download } from "../ui/download";
import { Link } from "../ui/links";
import { Menu } from "../ui/Menu";
import { Failure, Refusal } from "../ui/states";
import { ImpactView } from "./ImpactView";
import { LineageView } from "./LineageView";

const VIEWS = [
  { view: undefined, label: "Lineage", hint: "Where it comes from, and where it goes" },
  { view: "impact", label: "Impact", hint: "What breaks if it changes", View: ImpactView },
  { view: "why", label: "Why", hint: "Why it may be wrong" },
  { view: "explain", label: "Explain", hint: "How one of its numbers is made", View: ExplainView },
];

export function AssetPage({ asset }: { asset: string }) {
  const place = usePlace();
  const lookUp = useRead("lookup", { asset, ever: Boolean(place.at || place.since || place.ever) });
  const shown = useAsset(asset).data;
  const fqn = lookUp.data ?? asset;
  const name = useNames([lookUp.data && { fqn, name: shown?.name }]);
  if (lookUp.error && !lookUp.data) return <Unknown error={lookUp.error} retry={lookUp.refetch} />;
  const { view: current, View = LineageView } = VIEWS.find(({ view }) => view === place.view) ?? {};
  return (
    <div className="asset-page">
      <title>{`${name(fqn, place.column)} · Headwater`}</title>
      <div className="asset-head">
        <AssetIcon fqn={fqn} kind={shown?.kind} />
        <div className="two-lines" title={fqn}>
          <Clipped as="h1" text={name(fqn)} />
          <Clipped as="small" text={nameOf(fqn).whereabouts} />
        </div>
        <nav className="tabs" aria-label="Questions">
          {VIEWS.map(({ view, label, hint }) => (
            <Link
              key={label}
              to={{ ...around(place, asset, place.column), view }}
              title={hint}
              aria-current={view === current ? "page" : undefined}
            >
              {label}
            </Link>
          ))}
        </nav>
        <span className="end" />
        {shown && current !== "explain" && <ColumnChoice asset={asset} shown={shown} />}
        <ReceiptMenu fqn={fqn} at={place.at} />
      </div>
      <View asset={asset} />
    </div>
  );
}

/** For an asset that is no more, the hub's hint is a command's flag, where the page has a link. */
function Unknown({ error, retry }: { error: Error; retry: () => void }) {
  const place = usePlace();
  if (!(error instanceof HubError && error.problem.hint?.includes("--ever"))) {
    return <Failure error={error} retry={retry} isPage />;
  }
  const ended = new HubError(
    { ...error.problem, hint: error.problem.candidates?.length ? "These are current:" : null },
    false,
  );
  return (
    <>
      <div className="notice" role="status">
        The hub still has this asset's past.
        <Link to={{ ...place, ever: "1" }} className="end">
          Show every link it had
        </Link>
      </div>
      <Failure error={ended} retry={retry} isPage />
    </>
  );
}

function ColumnChoice({ asset, shown }: { asset: string; shown: Description }) {
  const place = usePlace();
  const names = columnsOf(shown).map((column) => column.name);
  if (!names.length && !place.column) return null;
  return (
    <Choice
      label="Column"
      none="All columns"
      value={place.column}
      options={names}
      onChange={(column) => go({ ...around(place, asset, column), view: place.view })}
    />
  );
}

function ReceiptMenu({ fqn, at }: { fqn: string; at?: string }) {
  const saving = useMutation({
    mutationFn: async (format: "html" | "json") =>
      download(await receipt({ asset: fqn, format, at }), `${titleOf(fqn)}-receipt.${format}`),
  });
  return (
    <Menu icon={FileCheck} label="Receipt">
      {(close) => (
        <>
          <p>
            A signed record of where this came from, which anyone can check without the hub. It is of{" "}
            {at ? exactly(at) : "the present"}.
          </p>
          <button
            type="button"
            className="item"
            disabled={saving.isPending}
            onClick={() => saving.mutate("html", { onSuccess: close })}
          >
            Download as a page, to read
          </button>
          <button
            type="button"
            className="item"
            disabled={saving.isPending}
            onClick={() => saving.mutate("json", { onSuccess: close })}
          >
            Download as JSON, to verify
          </button>
          <Refusal error={saving.error} />
        </>
      )}
    </Menu>
  );
}
