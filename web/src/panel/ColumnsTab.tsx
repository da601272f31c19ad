import { Columns3 } from "lucide-react";
import { useState } from "react";
import type { Description } from "../api/types";
import { same } from "../graph/columns";
import { around, usePlace } from "../shell/place";
import { moment, plural } from "../text/format";
import { Breakable } from "../ui/Breakable";
import { JobLink, Link } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Empty } from "../ui/states";
import { ColumnTags } from "./InheritedTags";
import { columnsOf } from "./useAsset";

export function ColumnsTab({ shown }: { shown: Description }) {
  const place = usePlace();
  const [text, setText] = useState("");
  const columns = columnsOf(shown);
  const odd = shown.operational.values?.odd ?? [];
  if (!columns.length) {
    return (
      <Empty icon={Columns3} title="No column is known.">
        They come from a producer's schema facet, from SQL, or from <code>headwater scan</code>.
      </Empty>
    );
  }
  return (
    <>
      <Section title={plural(columns.length, "column")} action={<small>Pick one to follow it</small>}>
        {columns.length > 12 && (
          <input
            type="search"
            aria-label="Find a column"
            placeholder="Find a column"
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        )}
        <Few items={columns.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))} first={40}>
          {(some) => (
            <ul className="entries">
              {some.map(({ name, type, meaning }) => (
                <li key={name}>
                  <div className="title">
                    <Link to={around(place, shown.fqn, name)}>
                      <Breakable text={name} />
                    </Link>
                    {odd.some(({ column }) => same(column, name)) && (
                      <Link to={{ ...around(place, shown.fqn, name), tab: "profile" }} className="status bad">
                        Unusual values
                      </Link>
                    )}
                    <ColumnTags meaning={meaning} />
                    <small className="end">{type?.toLowerCase()}</small>
                  </div>
                  {meaning?.description && <small>{meaning.description}</small>}
                </li>
              ))}
            </ul>
          )}
        </Few>
      </Section>
      <SchemaChanges history={shown.technical.schema_history} />
    </>
  );
}

function SchemaChanges({ history }: { history: Description["technical"]["schema_history"] }) {
  if (!history.length) return null;
  return (
    <Section title="Schema changes">
      <Few items={history} first={5}>
        {(some) => (
          <ul className="entries">
            {some.map((each) => (
              <li key={`${each.at} ${each.job}`}>
                {each === history.at(-1) ? (
                  <span>First seen, with {plural(each.added.length, "column")}</span>
                ) : (
                  Object.entries({ added: each.added, removed: each.removed, changed: each.retyped }).map(
                    ([change, names]) =>
                      names.length > 0 && <Change key={change} change={change} text={names.join(", ")} />,
                  )
                )}
                <small>
                  {moment(each.at)} {each.job && "· "}
                  {each.job && <JobLink job={each.job} />}
                </small>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </Section>
  );
}

export function Change({ change, text }: { change: string; text: string }) {
  return (
    <span className="change">
      <b className={change}>{change}</b>
      <span>
        <Breakable text={text} />
      </span>
    </span>
  );
}
