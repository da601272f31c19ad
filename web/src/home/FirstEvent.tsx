import { useRead } from "../api/queries";
import { plural } from "../text/format";
import { Link } from "../ui/links";
import { Code, Page, Section } from "../ui/parts";

function firstRequest(hub: string): string {
  return `curl ${hub}/api/v1/lineage -H 'Content-Type: application/json' -d '{
  "eventType": "COMPLETE", "eventTime": "${new Date().toISOString().slice(0, 13)}:00:00Z",
  "job": {"namespace": "shop", "name": "load_orders"}, "run": {"runId": "first-run"},
  "inputs": [{"namespace": "s3://landing", "name": "orders"}],
  "outputs": [{"namespace": "bigquery", "name": "shop.sales.orders"}]
}'`;
}

export function FirstEvent() {
  useRead("overview", {}, { refetchInterval: 3_000 });
  const rejected = useRead("rejected", { limit: 100 }, { refetchInterval: 3_000 }).data?.length;
  const hub = new URL(".", location.href).href.replace(/\/$/, "");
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
        <Section title="Try one now">
          <Code text={firstRequest(hub)} />
        </Section>
        <Section title="From Spark, Airflow or dbt, with their OpenLineage integration">
          <Code text={`export OPENLINEAGE_URL=${hub}`} />
        </Section>
        <Section title="From a folder of SQL, a dbt manifest or a file of events">
          <Code text={`headwater --hub ${hub} ingest PATH`} />
        </Section>
        <Section title="Or load an invented company">
          <Code text={`headwater --hub ${hub} demo`} />
        </Section>
      </div>
    </Page>
  );
}
