-- The tables that a store of format 1 keeps. Types are SQLite's, in capitals, and are translated for PostgreSQL.
-- Times are microseconds since 1970. `data` is the whole record as JSON, which is packed in a BLOB.

CREATE TABLE attempts (id TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE bodies (id TEXT PRIMARY KEY, bytes BLOB NOT NULL);
-- `task` is a task or a polled item.
CREATE TABLE terms (term TEXT, task TEXT, PRIMARY KEY (term, task)) WITHOUT ROWID;
CREATE TABLE submission_keys (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE row_keys (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE processes (
    id TEXT PRIMARY KEY, party TEXT NOT NULL, merged INTEGER NOT NULL, data BLOB NOT NULL
) WITHOUT ROWID;
CREATE TABLE process_keys (id TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE lanes (id TEXT PRIMARY KEY, data TEXT NOT NULL);

CREATE TABLE hub_queues (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE arrivals (id TEXT PRIMARY KEY, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE items (id TEXT PRIMARY KEY, process TEXT NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX items_process ON items (process);
-- It has a `topic` while its result is awaited.
CREATE TABLE request_items (id TEXT PRIMARY KEY, task TEXT NOT NULL, topic TEXT, data TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE job_keys (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE profiles (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE profile_versions (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE inputs (id TEXT PRIMARY KEY, data TEXT NOT NULL);

CREATE TABLE tokens (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE sessions (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE pauses (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE traffic (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE audit (id TEXT PRIMARY KEY, subject TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX audit_subject ON audit (subject, id);
