import { useRead } from "../api/queries";
import type { Description } from "../api/types";
import { useTime } from "../shell/place";
import { isAlike, itemsOf, linesOf, without } from "../text/lists";
import { AssetName, Link, OutsideLink } from "../ui/links";
import { Facts, Tags } from "../ui/parts";
import { type Draft, Editable, type Subject } from "./Editable";
import { ClearingWarning, InheritedTags, ownTags } from "./InheritedTags";

type Business = Description["business"];

/** Only what differs between the two is sent, so other people's additions stand. */
function listsOf({ text, before }: Draft) {
  const seen = linesOf(before);
  return { seen, wanted: itemsOf(text, seen) };
}

/** Shown once a line holds several, since a comma may be part of a name. */
function Parted({ draft }: { draft: Draft }) {
  const { wanted } = listsOf(draft);
  return without(wanted, linesOf(draft.text)).length > 0 && <Tags tags={wanted} />;
}

export function DescriptionEditor({ description, ...subject }: Subject & { description: string | null }) {
  return (
    <Editable
      {...subject}
      what="description"
      text={description ?? ""}
      asEdit={({ text, before }) =>
        text.trim() === before.trim() ? null : { description: text.trim(), seen_description: before }
      }
    >
      <p className={description ? "prose" : "muted"}>{description ?? "No description yet."}</p>
    </Editable>
  );
}

export function OwnersEditor({ business, ...subject }: Subject & { business: Business }) {
  function asEdit(draft: Draft) {
    const { seen, wanted } = listsOf(draft);
    const [add_owner, remove_owner] = [without(wanted, seen), without(seen, wanted)];
    return add_owner.length + remove_owner.length ? { add_owner, remove_owner, seen_owners: seen } : null;
  }
  return (
    <Editable
      {...subject}
      what="owners"
      hint={'One a line, or with commas. Quote a name that has one: "Lee, Ana" <ana@example.com>'}
      text={business.owners.join("\n")}
      asEdit={asEdit}
      preview={(draft) => <Parted draft={draft} />}
    >
      {!business.owners.length && <span className="muted">No owner</span>}
      {business.contacts.map(({ owner, name, email, address }) => (
        <div key={owner} className="two-lines wrapping">
          {name}
          {email && <a href={`mailto:${email}`}>{email}</a>}
          {address && (
            <span>
              <OutsideLink url={address} />
            </span>
          )}
        </div>
      ))}
      {business.owners_from && (
        <small>
          Inherited from <AssetName fqn={business.owners_from} />
        </small>
      )}
    </Editable>
  );
}

export function TagsEditor({ business, ...subject }: Subject & { business: Business }) {
  const reaching = business.columns.flatMap((column) => column.inherited);
  const inherited = subject.column ? reaching : [];
  const own = ownTags(business.tags, inherited);
  function changesOf(draft: Draft) {
    const { seen, wanted } = listsOf(draft);
    const tag = without(wanted, seen, isAlike);
    return { tag, untag: without(seen, wanted, isAlike), respell_tag: without(wanted, [...seen, ...tag]) };
  }
  return (
    <Editable
      {...subject}
      what="tags"
      hint="One a line, or with commas"
      text={[...new Set(business.tags)].join("\n")}
      asEdit={(draft) => (Object.values(changesOf(draft)).flat().length ? changesOf(draft) : null)}
      preview={(draft) => (
        <>
          <Parted draft={draft} />
          {changesOf(draft).untag.map((tag) => (
            <ClearingWarning key={tag} {...subject} tag={tag} inherited={reaching} />
          ))}
        </>
      )}
    >
      <span className="chips">
        {!business.tags.length && <span className="muted">No tags</span>}
        {own.map((tag) => (
          <Link key={tag} to={{ page: "browse", tag }} className="chip">
            {tag}
          </Link>
        ))}
      </span>
      <InheritedTags inherited={inherited} />
    </Editable>
  );
}

/** A column's description, owners and tags. */
export function ColumnEditors(subject: Required<Subject>) {
  const business = useRead("show", { ...subject, at: useTime().at }).data?.business;
  if (!business) return null;
  return (
    <div className="section">
      <DescriptionEditor {...subject} description={business.description} />
      <Facts
        facts={{
          Owners: <OwnersEditor {...subject} business={business} />,
          Tags: <TagsEditor {...subject} business={business} />,
        }}
      />
    </div>
  );
}
