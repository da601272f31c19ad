"""The numbered migrations of the hub's tables. A migration that has been released is never edited."""

from typing import NamedTuple

from headwater.model.errors import StoreError
from headwater.store.db.database import Session


class Migration(NamedTuple):
    statements: str
    """Separated by semicolons. `{int}`, `{bytes}`, `{clustered}` and `{text_index}` are spelled by each database."""
    rebuilds: bool = False
    """Whether the projection must be made again from the log afterwards."""


_FORMAT_1 = """
CREATE TABLE hw_meta (name TEXT PRIMARY KEY, value {int} NOT NULL);
INSERT INTO hw_meta VALUES ('format', 0), ('generation', 0), ('fold_paths', 1);

CREATE TABLE hw_log (
    position {int} PRIMARY KEY, kind {int} NOT NULL, received {int} NOT NULL, occurred {int} NOT NULL,
    sender TEXT, evidence TEXT NOT NULL, content_hash {bytes} NOT NULL, fingerprint {int} NOT NULL,
    codec {int} NOT NULL, body {bytes});
CREATE INDEX hw_log_fingerprint ON hw_log (fingerprint);
CREATE TABLE hw_seals (
    number {int} PRIMARY KEY, first_position {int} NOT NULL, last_position {int} NOT NULL, sealed {int} NOT NULL,
    root {bytes} NOT NULL, previous {bytes} NOT NULL, public_key {bytes} NOT NULL, signature {bytes} NOT NULL,
    hints {bytes} NOT NULL);
CREATE INDEX hw_seals_last ON hw_seals (last_position);
CREATE TABLE hw_cursors (follower TEXT PRIMARY KEY, position {int} NOT NULL);
CREATE TABLE hw_positions (key {int} PRIMARY KEY, value {bytes} NOT NULL);
CREATE TABLE hw_derivations (
    key {int} PRIMARY KEY, position {int} NOT NULL, revision {int} NOT NULL, result {int} NOT NULL);
CREATE TABLE hw_awaited_schemas (
    name {int} NOT NULL, derivation {int} NOT NULL, fqn {bytes} NOT NULL, PRIMARY KEY (name, derivation)) {clustered};
CREATE INDEX hw_awaited_schemas_derivation ON hw_awaited_schemas (derivation);
CREATE TABLE hw_used_schemas (
    name {int} NOT NULL, until {int} NOT NULL, derivation {int} NOT NULL,
    PRIMARY KEY (name, until, derivation)) {clustered};
CREATE INDEX hw_used_schemas_derivation ON hw_used_schemas (derivation);
CREATE TABLE hw_rejected (id {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_sent (key {int} PRIMARY KEY, value {int} NOT NULL);
CREATE TABLE hw_set_aside (outlet {int} NOT NULL, key {int} NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (outlet, key));
CREATE TABLE hw_replies (
    key {int} PRIMARY KEY, collection {int} NOT NULL, received {int} NOT NULL, body {bytes} NOT NULL);
CREATE INDEX hw_replies_collection ON hw_replies (collection, key);
CREATE INDEX hw_replies_received ON hw_replies (received);
CREATE TABLE hw_tokens (hash {bytes} PRIMARY KEY, body {bytes} NOT NULL) {clustered};

CREATE TABLE hw_values (key {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_names (
    key {int} PRIMARY KEY, reported {int} NOT NULL, fqn {bytes} NOT NULL,
    backwards {bytes} NOT NULL, leaf {bytes} NOT NULL, place {bytes} NOT NULL);
CREATE INDEX hw_names_place ON hw_names (place);
CREATE INDEX hw_names_backwards ON hw_names (backwards);
CREATE INDEX hw_names_leaf ON hw_names (leaf);
CREATE TABLE hw_links (key {int} PRIMARY KEY, name {int} NOT NULL, other {int} NOT NULL, body {bytes} NOT NULL);
CREATE INDEX hw_links_name ON hw_links (name);
CREATE INDEX hw_links_other ON hw_links (other);
CREATE TABLE hw_merges (name {int} PRIMARY KEY, asset {int} NOT NULL, body {bytes} NOT NULL);
CREATE INDEX hw_merges_asset ON hw_merges (asset);
CREATE TABLE hw_read_schemas (
    name {int} NOT NULL, value {int} NOT NULL, seen {int} NOT NULL, PRIMARY KEY (name, value)) {clustered};

CREATE TABLE hw_jobs (key {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_job_outputs (job {int} NOT NULL, name {int} NOT NULL, PRIMARY KEY (job, name)) {clustered};
CREATE INDEX hw_job_outputs_name ON hw_job_outputs (name);
CREATE TABLE hw_milestones (
    job {int} NOT NULL, kind {int} NOT NULL, occurred {int} NOT NULL, version {bytes} NOT NULL,
    position {int} NOT NULL,
    PRIMARY KEY (job, kind, occurred, version)) {clustered};
CREATE TABLE hw_runs (
    key {bytes} NOT NULL UNIQUE, job {int} NOT NULL, started {int} NOT NULL, parent {bytes}, root {bytes},
    body {bytes} NOT NULL);
CREATE INDEX hw_runs_job ON hw_runs (job, started);
CREATE INDEX hw_runs_parent ON hw_runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX hw_runs_root ON hw_runs (root) WHERE root IS NOT NULL;
CREATE TABLE hw_notable_runs (
    name {int} NOT NULL, occurred {int} NOT NULL, run {bytes} NOT NULL, PRIMARY KEY (name, occurred, run)) {clustered};
CREATE TABLE hw_processes (
    key {int} PRIMARY KEY, parent {int} NOT NULL, job {int} NOT NULL, position {int} NOT NULL, body {bytes} NOT NULL);
CREATE INDEX hw_processes_parent ON hw_processes (parent, position);
CREATE INDEX hw_processes_job ON hw_processes (job);
CREATE TABLE hw_run_details (run {bytes} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_unparsed (position {int} PRIMARY KEY, lane {int}, kind {int}, occurred {int});
CREATE INDEX hw_unparsed_lane ON hw_unparsed (lane, occurred, position, kind) WHERE lane IS NOT NULL;
CREATE TABLE hw_script_steps (scope {int} NOT NULL, position {int} NOT NULL, PRIMARY KEY (scope, position)) {clustered};
CREATE INDEX hw_script_steps_position ON hw_script_steps (position);
CREATE TABLE hw_heartbeats (
    run {bytes} NOT NULL, position {int} NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (run, position)) {clustered};

CREATE TABLE hw_writes (
    name {int} NOT NULL, since {int} NOT NULL, key {int} NOT NULL, family {int}, body {bytes} NOT NULL,
    PRIMARY KEY (name, since, key)) {clustered};
CREATE INDEX hw_writes_family ON hw_writes (family) WHERE family IS NOT NULL;
CREATE TABLE hw_assets (key {int} PRIMARY KEY, present {bytes} NOT NULL, summary {bytes} NOT NULL);
CREATE TABLE hw_feeds (source {int} NOT NULL, target {int} NOT NULL, PRIMARY KEY (source, target)) {clustered};

CREATE TABLE hw_statements (
    name {int} NOT NULL, aspect {int} NOT NULL, occurred {int} NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (name, aspect)) {clustered};
CREATE TABLE hw_past_statements (
    name {int} NOT NULL, aspect {int} NOT NULL, occurred {int} NOT NULL, value {int} NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (name, aspect, occurred, value)) {clustered};
CREATE TABLE hw_notes (
    name {int} NOT NULL, position {int} NOT NULL, source {int}, body {bytes} NOT NULL,
    PRIMARY KEY (name, position)) {clustered};
CREATE INDEX hw_notes_source ON hw_notes (source) WHERE source IS NOT NULL;
CREATE TABLE hw_entries (key {int} PRIMARY KEY, name {int}, body {bytes} NOT NULL);
CREATE INDEX hw_entries_name ON hw_entries (name);
CREATE TABLE hw_unindexed (key {int} PRIMARY KEY);
CREATE TABLE hw_documents (
    id {int} PRIMARY KEY, key {int} NOT NULL UNIQUE, fqn {bytes} NOT NULL, title TEXT NOT NULL, name TEXT NOT NULL,
    columns TEXT NOT NULL, labels TEXT NOT NULL, prose TEXT NOT NULL, filters TEXT NOT NULL);
{text_index}
"""

# SQLite keeps rows in the order of an INTEGER key, but appends them if the key is a BIGINT. Keys are hashes, so in
# their order a large commit would rewrite most pages of hw_values and hw_assets, whose rows are long.
_FORMAT_2 = """
CREATE TABLE hw_rederivations (position {int} PRIMARY KEY, due {int} NOT NULL, failures {int} NOT NULL);
CREATE TABLE hw_claims (name {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_series (series {int} NOT NULL, job {int} NOT NULL, PRIMARY KEY (series, job)) {clustered};
CREATE TABLE hw_deleted (name {int} PRIMARY KEY, occurred {int} NOT NULL);
CREATE TABLE hw_name_holders (
    name {int} NOT NULL, holder {int} NOT NULL, occurred {int} NOT NULL, version {bytes} NOT NULL,
    PRIMARY KEY (name, holder, occurred, version)) {clustered};
CREATE INDEX hw_name_holders_holder ON hw_name_holders (holder);
CREATE TABLE hw_redacted (
    redaction {int} NOT NULL, position {int} NOT NULL, leaf {bytes} NOT NULL, fingerprint {int} NOT NULL,
    digest {bytes} NOT NULL, PRIMARY KEY (redaction, position)) {clustered};
CREATE INDEX hw_redacted_position ON hw_redacted (position);
CREATE INDEX hw_redacted_fingerprint ON hw_redacted (fingerprint);
CREATE TABLE hw_outdated_uses (
    key {int} NOT NULL, kind {int} NOT NULL, position {int} NOT NULL, PRIMARY KEY (key, kind)) {clustered};
CREATE TABLE hw_uses (job {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_readers (name {int} NOT NULL, job {int} NOT NULL, PRIMARY KEY (name, job)) {clustered};
CREATE INDEX hw_readers_job ON hw_readers (job);
CREATE TABLE hw_routines (title {int} NOT NULL, job {int} NOT NULL, PRIMARY KEY (title, job)) {clustered};
CREATE TABLE hw_usage (
    name {int} NOT NULL, occurred {int} NOT NULL, position {int} NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (name, occurred, position));
CREATE INDEX hw_usage_position ON hw_usage (position);
ALTER TABLE hw_writes ADD COLUMN until {int};
CREATE INDEX hw_writes_until ON hw_writes (name, until) WHERE until IS NOT NULL;
CREATE TABLE hw_older_writes (
    asset {int} NOT NULL, key {int} NOT NULL, until {int}, body {bytes} NOT NULL, PRIMARY KEY (asset, key));
CREATE INDEX hw_older_writes_until ON hw_older_writes (asset, until) WHERE until IS NOT NULL;
ALTER TABLE hw_series ADD COLUMN started {int};
CREATE INDEX hw_series_started ON hw_series (series, started);
ALTER TABLE hw_job_outputs ADD COLUMN until {int};
DROP INDEX hw_job_outputs_name;
CREATE INDEX hw_job_outputs_until ON hw_job_outputs (name, until);
CREATE TABLE hw_skips (
    cause {int} NOT NULL, asset {int} NOT NULL, shape {int} NOT NULL, PRIMARY KEY (cause, asset, shape)) {clustered};
CREATE TABLE hw_container_aliases (key {int} PRIMARY KEY, body {bytes} NOT NULL);
CREATE TABLE hw_files (folder {int} NOT NULL, key {int} NOT NULL, PRIMARY KEY (folder, key)) {clustered};
CREATE INDEX hw_files_key ON hw_files (key);
CREATE TABLE hw_patterns (
    root {int} NOT NULL, key {int} NOT NULL, fqn {bytes} NOT NULL, PRIMARY KEY (root, key)) {clustered};
DROP TABLE hw_values;
CREATE TABLE hw_values (key BIGINT NOT NULL PRIMARY KEY, body {bytes} NOT NULL);
DROP TABLE hw_assets;
CREATE TABLE hw_assets (key BIGINT NOT NULL PRIMARY KEY, present {bytes} NOT NULL, summary {bytes} NOT NULL);
"""

MIGRATIONS = [Migration(_FORMAT_1), Migration(_FORMAT_2, rebuilds=True)]


def stored_format(session: Session, label: str, *, is_shared: bool) -> int:
    """0 for an empty database. Refuses one that is somebody else's, or too new."""
    tables = session.table_names()
    if "hw_meta" not in tables:
        if tables and not is_shared:
            raise StoreError("This database is not a Headwater hub.", where=label, hint="Give --hub a new file name.")
        return 0
    [(version,)] = session.rows("SELECT value FROM hw_meta WHERE name = 'format'")
    refuse_newer(version, label)
    return int(version)


def refuse_newer(version: int, label: str) -> None:
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The hub has format {version}, which is newer than this Headwater's format {len(MIGRATIONS)}.",
            where=label,
            hint="Upgrade Headwater. The hub was left as it is.",
        )


def migrate(session: Session, version: int, types: dict[str, str]) -> bool:
    """Bring the tables up to date, and say whether the projection must be rebuilt."""
    steps = MIGRATIONS[version:]
    for step in steps:
        for statement in filter(str.strip, step.statements.format_map(types).split(";")):
            session.rows(statement)
    session.rows("UPDATE hw_meta SET value = ? WHERE name = 'format'", len(MIGRATIONS))
    return version > 0 and any(step.rebuilds for step in steps)
