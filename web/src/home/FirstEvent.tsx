import { useIdentity, useRead } from "../api/queries";
import { plural } from "../text/format";
import { Link } from "../ui/links";
import { Code, Page, Section } from "../ui/parts";

function firstRequest(hub: string, isClosed: boolean): string {
  const authorization = isClosed ? ` -H "Authorization: Bearer $HEADWATER_TOKEN"` : "";
  return `curl ${hub}/api/v1/lineage${authorization} -H 'Content-Type: application/json' -d '{
  "eventType": "COMPLETE", "eventTime": "${new Date().toISOString().slice(0, 13)}:00:00Z",
  "job": {"namespace": "shop", "name": "load_orders"}, "run": {"runId": "first-run"},
  "inputs": [{"namespace": "s3://landing", "name": "orders"}],
  "outputs": [{"namespace": "bigquery", "name": "shop.sales.orders"}]
}'`;
}

export function FirstEvent() {
  const rejected = useRead("rejected", { limit: 100 }, { refetchInterval: 3_000 }).data?.length;
  return (
    <Page title="Headwater">
      <div className="narrow">
        <div className="hero">
          <h1>This hub is waiting for its first event</h1>
          <p className="muted">Send one in any of these ways. This page will change when it arrives.</p>
        </div>
        {Boolean(rejected) && (
          <p className="note warn">
            {plural(rejected ?? 0, "event")} came and could not be stored.{" "}
            <Link to={{ page: "rejected" }}>See why</Link>
          </p>
        )}
        <WaysToSend />
      </div>
    </Page>
  );
}

export function WaysToSend() {
  const isClosed = Boolean(useIdentity()?.signed_in);
  const apiKey = isClosed ? " OPENLINEAGE_API_KEY=$HEADWATER_TOKEN" : "";
  const hub = new URL(".", location.href).href.replace(/\/$/, "");
  return (
    <>
      {isClosed && (
        <p className="note">
          Set <code>HEADWATER_TOKEN</code> first, to a producer's token. The invented company needs an editor's.
        </p>
      )}
      <Section title="Try one now">
        <Code text={firstRequest(hub, isClosed)} />
      </Section>
      <Section title="From Spark, Airflow or dbt, with their OpenLineage integration">
        <Code text={`export OPENLINEAGE_URL=${hub}${apiKey}`} />
      </Section>
      <Section title="From a folder of SQL, a dbt manifest or a file of events">
        <Code text={`headwater --hub ${hub} ingest PATH`} />
      </Section>
      <Section title="Or load an invented company">
        <Code text={`headwater --hub ${hub} demo`} />
      </Section>
    </>
  );
}
