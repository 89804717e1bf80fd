-- Times are microseconds since 1970. `data` is the whole record as JSON.

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    state TEXT NOT NULL,
    lane TEXT NOT NULL,
    party TEXT NOT NULL,
    service TEXT NOT NULL,
    batch TEXT NOT NULL,
    process TEXT NOT NULL,
    position INTEGER, -- while unfinished
    due_at INTEGER,   -- while waiting for its time
    owner TEXT,       -- while in an attempt
    deadline INTEGER, -- while waiting, if it has a not-after time
    fault INTEGER,
    cause TEXT,
    marked INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX tasks_due ON tasks (lane, due_at, batch) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_in_flight ON tasks (owner) WHERE owner IS NOT NULL;
CREATE INDEX tasks_deadline ON tasks (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX tasks_exceptional ON tasks (state, id) WHERE state <> 'ready';
CREATE INDEX tasks_marked ON tasks (id) WHERE marked = 1;
CREATE INDEX tasks_batch ON tasks (batch, id);
CREATE INDEX tasks_process ON tasks (process, position);

CREATE TABLE attempts (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE bodies (id TEXT PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE terms (term TEXT, task TEXT, PRIMARY KEY (term, task)) WITHOUT ROWID;
CREATE TABLE submission_keys (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE processes (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    party TEXT NOT NULL,
    merged INTEGER NOT NULL,
    data TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE process_keys (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE lanes (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE nodes (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL);
