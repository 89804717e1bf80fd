-- Written for SQLite. For PostgreSQL the types are translated, so they are spelled in capitals.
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
CREATE INDEX tasks_service ON tasks (lower(service), id);
CREATE INDEX tasks_process ON tasks (process, position);

CREATE TABLE attempts (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE bodies (id TEXT PRIMARY KEY, bytes BLOB NOT NULL);
-- `task` is a task or a polled item.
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
CREATE TABLE nodes (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, serves INTEGER NOT NULL);

CREATE TABLE queues (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE arrivals (id TEXT PRIMARY KEY, version INTEGER NOT NULL, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE items (
    id TEXT PRIMARY KEY, version INTEGER NOT NULL, process TEXT NOT NULL, data TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX items_process ON items (process);
CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    task TEXT NOT NULL,
    topic TEXT, -- while its result is awaited
    data TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX questions_topic ON questions (topic) WHERE topic IS NOT NULL;
CREATE INDEX questions_awaited ON questions (id) WHERE topic IS NOT NULL;
CREATE TABLE row_keys (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    state TEXT NOT NULL,
    profile TEXT NOT NULL,
    batch TEXT NOT NULL,
    queued INTEGER NOT NULL,       -- whether it may start
    line TEXT,                     -- while behind a job with the same order_by value
    owner TEXT,                    -- while a route acts outside the store
    route_states INTEGER NOT NULL, -- a bit for each state that one of its routes has, and 32 once it is checked
    data TEXT NOT NULL
);
CREATE INDEX jobs_queue ON jobs (profile, id, batch) WHERE queued = 1;
CREATE INDEX jobs_batch ON jobs (batch);
-- For lists only. On the bare column, reads of the queue would choose it and walk every finished job.
CREATE INDEX jobs_profile ON jobs (lower(profile), id);
CREATE INDEX jobs_in_line ON jobs (line, id) WHERE line IS NOT NULL;
CREATE INDEX jobs_in_flight ON jobs (owner) WHERE owner IS NOT NULL;
CREATE INDEX jobs_exceptional ON jobs (state, id) WHERE state <> 'success';
CREATE INDEX jobs_failed_route ON jobs (id) WHERE (route_states & 8) = 8;

CREATE TABLE wakeups (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    profile TEXT NOT NULL,
    batch TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    data TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX wakeups_due ON wakeups (profile, due_at);

CREATE TABLE lines (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE job_keys (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE profiles (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE profile_versions (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE inputs (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);

CREATE TABLE tokens (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE sessions (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE pauses (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE traffic (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE audit (id TEXT PRIMARY KEY, version INTEGER NOT NULL, subject TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX audit_subject ON audit (subject, id);
