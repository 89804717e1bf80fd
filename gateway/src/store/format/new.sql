-- The tables that format 2 makes anew.

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    party TEXT NOT NULL,
    service TEXT NOT NULL,
    batch TEXT NOT NULL,
    state TEXT NOT NULL,
    process TEXT NOT NULL,
    fault INTEGER,
    cause TEXT,
    marked INTEGER NOT NULL,
    rejected INTEGER NOT NULL, -- how many of its connections, in its reply or in polled results
    ended_at TEXT,
    data BLOB NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (state, id) WHERE state <> 'ready';
CREATE INDEX tasks_by_mark ON tasks (id) WHERE marked = 1;
CREATE INDEX tasks_by_rejection ON tasks (id, rejected) WHERE rejected > 0;
CREATE INDEX tasks_by_short_id ON tasks (substr(id, 30));
CREATE INDEX processes_by_short_id ON processes (substr(id, 33));
CREATE INDEX tasks_by_batch ON tasks (batch, id);
CREATE INDEX tasks_by_service ON tasks (lower(service), id);
CREATE INDEX tasks_by_process ON tasks (process);
CREATE INDEX request_items_by_topic ON request_items (topic) WHERE topic IS NOT NULL;
CREATE INDEX request_items_awaited ON request_items (id) WHERE topic IS NOT NULL;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    batch TEXT NOT NULL,
    state TEXT NOT NULL,
    route_states INTEGER NOT NULL, -- a bit for each state that one of its routes has, 32 once checked, 64 while a call fails
    ended_at TEXT,
    data BLOB NOT NULL
);
CREATE INDEX jobs_by_short_id ON jobs (substr(id, 29));
CREATE INDEX jobs_by_failing_call ON jobs (id) WHERE (route_states & 64) = 64;
CREATE INDEX jobs_by_batch ON jobs (batch);
-- On the bare column, counts of unfinished jobs would choose it and walk every finished one.
CREATE INDEX jobs_by_profile ON jobs (lower(profile), id);
CREATE INDEX jobs_by_state ON jobs (state, id) WHERE state <> 'success';
CREATE INDEX jobs_by_failed_route ON jobs (id) WHERE (route_states & 8) = 8;
CREATE TABLE route_items (id TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;

-- Only unfinished tasks and jobs.
CREATE TABLE queue (
    id TEXT PRIMARY KEY,
    batch TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    cancel INTEGER,        -- once a bulk cancel has selected it
    lane TEXT NOT NULL,
    line TEXT,             -- its process, or its order_by value
    held INTEGER NOT NULL, -- whether it is in error, or behind another in its line
    turn INTEGER,          -- while it is due
    due_at INTEGER,        -- while it waits for a time
    since INTEGER,         -- when that wait began
    owner TEXT,            -- while in flight
    deadline INTEGER,      -- while a task with a not-after time waits
    job TEXT               -- while a job's task is pending
) WITHOUT ROWID;
CREATE INDEX queue_due ON queue (lane, turn, sequence) WHERE turn IS NOT NULL AND cancel IS NULL;
-- On the bare column, a query for a few batches would walk the lane for the sake of its order.
CREATE INDEX queue_due_by_batch ON queue ((lane || ''), batch, turn, sequence) WHERE turn IS NOT NULL AND cancel IS NULL;
CREATE INDEX queue_delayed ON queue (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX queue_delayed_by_lane ON queue (lane) WHERE due_at IS NOT NULL;
CREATE INDEX queue_since ON queue (since) WHERE since IS NOT NULL;
CREATE INDEX queue_owned ON queue (lane, owner) WHERE owner IS NOT NULL;
CREATE INDEX queue_moving ON queue (line) WHERE held = 0 AND line IS NOT NULL;
CREATE INDEX queue_held ON queue (line, sequence) WHERE held = 1;
CREATE INDEX queue_deadline ON queue (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX queue_job ON queue (job, line, sequence) WHERE job IS NOT NULL;
CREATE INDEX queue_cancel ON queue (cancel) WHERE cancel IS NOT NULL;

CREATE TABLE counters (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE nodes (
    id TEXT PRIMARY KEY, serves INTEGER NOT NULL, renewed_at INTEGER NOT NULL, expires_at INTEGER NOT NULL
);
CREATE TABLE known_hub (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE last_calls (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE untold (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE seen_results (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE intakes (id TEXT PRIMARY KEY, profile TEXT, data TEXT NOT NULL);
CREATE TABLE slice_reports (id TEXT PRIMARY KEY, data TEXT NOT NULL);

CREATE TABLE traces (id TEXT PRIMARY KEY, entry TEXT NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE confirmations (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE access (id TEXT PRIMARY KEY, data TEXT NOT NULL);

-- What inputs and routes remember of their servers.
CREATE TABLE taken_files (id TEXT PRIMARY KEY, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX taken_files_by_profile ON taken_files (profile);
CREATE TABLE taken_rows (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE unacknowledged (id TEXT PRIMARY KEY, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE ticks (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE appending (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE appended (id TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE path_claims (id TEXT PRIMARY KEY, data TEXT NOT NULL);
