import { CircleCheck } from "lucide-react";
import { useRead } from "../api/queries";
import { Record } from "../jobs/RawEvents";
import { byWhom } from "../text/format";
import { Ago, Few, Page } from "../ui/parts";
import { Empty, Loaded, Message } from "../ui/states";

const MOST = 200;

export function RejectedPage() {
  const query = useRead("rejected", { limit: MOST });
  return (
    <Page title="Rejected events">
      <h1>Rejected events</h1>
      <p className="lead">
        What the hub could not store, newest first. Producers don't send these again, so their lineage is missing.
      </p>
      <Loaded query={query} what="Reading rejected events">
        {(events) =>
          events.length ? (
            <>
              <Few items={events.map((event, number) => ({ ...event, number }))} first={50}>
                {(shown) => (
                  <div className="card">
                    {shown.map((event) => (
                      <Record key={event.number} body={event.body} isCut={event.truncated}>
                        <span className="two-lines wrapping">
                          <strong>
                            <Message text={event.cause} />
                          </strong>
                          {(event.job || event.producer) && (
                            <span>
                              {[event.job && `Job ${event.job}`, event.producer && `Producer ${event.producer}`]
                                .filter(Boolean)
                                .join(" · ")}
                            </span>
                          )}
                          <small>
                            {[event.where, byWhom(event.sender) && `sent${byWhom(event.sender)}`]
                              .filter(Boolean)
                              .join(" · ")}
                          </small>
                        </span>
                        <small className="end">
                          <Ago at={event.received} />
                        </small>
                      </Record>
                    ))}
                  </div>
                )}
              </Few>
              {events.length === MOST && (
                <p className="muted more">
                  These are the latest {MOST}. <code>headwater rejected</code> lists more.
                </p>
              )}
            </>
          ) : (
            <Empty icon={CircleCheck} title="No event has been rejected." />
          )
        }
      </Loaded>
    </Page>
  );
}
