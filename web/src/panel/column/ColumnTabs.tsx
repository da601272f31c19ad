import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import { useTime } from "../../shell/place";
import { Link } from "../../ui/links";
import { Loaded } from "../../ui/states";
import { PanelBody, Tabs, useTab } from "../PanelHead";
import { ProfileTab } from "./ProfileTab";
import { ReadersTab } from "./ReadersTab";

const TABS = ["path", "profile", "readers"];

/** `children` are the first tab. */
export function ColumnTabs({ asset, column, children }: { asset: string; column: string; children: ReactNode }) {
  const [tab, { at, ever }] = [useTab(TABS), useTime()];
  const query = useRead("show", tab === "path" ? null : { asset, column, at, ever, runs: 0 });
  return (
    <>
      <Tabs tabs={TABS}>
        <Link to={{ asset, column, view: "explain" }} className="end accent" title="How one of its numbers is made">
          Explain a value
        </Link>
      </Tabs>
      <PanelBody key={`${column} ${tab}`}>
        {tab === "path" ? (
          children
        ) : (
          <Loaded query={query} what="Reading its history">
            {(shown) =>
              tab === "profile" ? (
                <ProfileTab shown={shown} at={at} />
              ) : (
                <ReadersTab shown={shown} column={column} at={at} />
              )
            }
          </Loaded>
        )}
      </PanelBody>
    </>
  );
}
