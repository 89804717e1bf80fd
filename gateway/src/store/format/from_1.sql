-- Turns format 1 into format 2. Bodies are not touched, so every attempt keeps its bytes.

ALTER TABLE tasks RENAME TO old_tasks;
ALTER TABLE jobs RENAME TO old_jobs;
ALTER TABLE queues RENAME TO hub_queues;
ALTER TABLE questions RENAME TO request_items;
DROP INDEX questions_topic;
DROP INDEX questions_awaited;
DROP TABLE nodes;
{drop_versions}
{new}

-- A position was the time of submission, made strictly rising in its process. Numbering goes on from there.
INSERT INTO counters SELECT 'sequence', '' || (max(number) + 1)
FROM (SELECT max(position) AS number FROM old_tasks UNION ALL SELECT {now}) AS numbers;
UPDATE processes SET data = replace(data, '"last_position":', '"used_at":');

INSERT INTO tasks
SELECT id, party, service, batch, state, process, fault, cause, marked, replace(data, '"position":', '"sequence":')
FROM old_tasks ORDER BY id;

-- A task's job stands in its JSON only.
INSERT INTO queue (id, batch, sequence, lane, line, held, turn, due_at, since, owner, deadline, job)
SELECT id, batch, position, lane, process,
    CASE WHEN due_at IS NULL AND owner IS NULL THEN 1 ELSE 0 END,
    CASE WHEN due_at <= {now} THEN position END,
    CASE WHEN due_at > {now} THEN due_at END,
    CASE WHEN due_at > {now} THEN {now} END,
    owner, deadline,
    CASE WHEN state = 'pending' AND {find}(data, '"job":{"id":"') > 0
        THEN substr(data, {find}(data, '"job":{"id":"') + 13, 36) END
FROM old_tasks WHERE position IS NOT NULL ORDER BY id;

-- Every job between two steps takes one, which finds what it waits for. A wake-up without a job is dropped.
CREATE TABLE numbered AS
SELECT id, row_number() OVER (ORDER BY id) AS sequence,
    CASE WHEN state = 'running' OR id IN (SELECT substr(data, 62, 36) FROM wakeups) THEN 1 ELSE 0 END AS woken
FROM old_jobs;

INSERT INTO jobs
SELECT id, profile, batch, state, route_states,
    '{"sequence":' || sequence || CASE woken WHEN 1 THEN ',"woken":true,' ELSE ',' END || substr(data, 2)
FROM numbered JOIN old_jobs USING (id) ORDER BY id;

-- A line's JSON ends with the job that has its turn.
CREATE TABLE holders AS SELECT id AS line, substr(data, length(data) - 37, 36) AS holder FROM lines;
CREATE INDEX holders_by_job ON holders (holder);

INSERT INTO queue (id, batch, sequence, lane, line, held, turn, owner)
SELECT id, batch, sequence, CASE state WHEN 'queued' THEN 'start	' ELSE 'step	' END || profile,
    CASE WHEN state IN ('queued', 'running') THEN coalesce(line, (SELECT holders.line FROM holders WHERE holder = id)) END,
    CASE WHEN line IS NULL THEN 0 ELSE 1 END,
    CASE WHEN line IS NULL AND owner IS NULL THEN sequence END,
    owner
FROM numbered JOIN old_jobs USING (id) WHERE state = 'queued' OR woken = 1;

DROP TABLE numbered;
DROP TABLE holders;
DROP TABLE lines;
DROP TABLE wakeups;
DROP TABLE old_tasks;
DROP TABLE old_jobs;
