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

-- How many connections each request has, and how many rejections were polled for it or by it.
CREATE TABLE counted AS
SELECT substr(id, 1, 37) AS id, sum(asked) AS connections, sum(rejected) AS polled_rejections FROM (
    SELECT id, 1 AS asked, CASE WHEN {find}(data, '"rejections":[{') > 0 THEN 1 ELSE 0 END AS rejected FROM request_items
    UNION ALL
    SELECT id, 0, 1 FROM items WHERE {find}(data, '"rejections":[{') > 0 AND {find}(data, '"is_of_batch":false') > 0
) AS parts GROUP BY 1;
CREATE INDEX counted_by_id ON counted (id);

INSERT INTO tasks
SELECT id, party, service, batch, state, process, fault, cause, marked,
    CASE state WHEN 'rejected' THEN coalesce(nullif(connections, 0), 1) ELSE coalesce(polled_rejections, 0) END,
    CASE WHEN state <> 'pending' THEN substr(data, {find}(data, '"updated_at":"') + 14, 26) END,
    {bytes}(coalesce('{"connections":' || connections || ',"polled_rejections":' || polled_rejections || ',', '{')
        || substr(replace(data, '"position":', '"sequence":'), 2))
FROM old_tasks LEFT JOIN counted USING (id) ORDER BY id;
DROP TABLE counted;

-- Terms lose their letter case and spaces. All but MessageIDs are also kept backwards, and a source's name is one too.
CREATE TABLE folded AS SELECT {fold(term)} AS term, task FROM terms;
DELETE FROM terms;
INSERT INTO terms SELECT * FROM (
    SELECT term, task FROM folded
    UNION ALL SELECT ' ' || reverse(term), task FROM folded WHERE length(term) <> 36
    UNION ALL SELECT {fold(source)}, id FROM old_tasks
    UNION ALL SELECT {fold(source)}, id FROM old_jobs
) AS found WHERE length(term) BETWEEN 1 AND 256 ORDER BY term, task ON CONFLICT DO NOTHING;
DROP TABLE folded;

INSERT INTO access SELECT 'access', '{"is_closed":true,"revoked":[]}'
WHERE EXISTS (SELECT 1 FROM tokens) OR EXISTS (SELECT 1 FROM audit WHERE {find}(data, '"action":"tokens add"') > 0);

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
    -- It is the last field.
    CASE WHEN state NOT IN ('queued', 'running')
        THEN substr(data, length(data) - 39 + {find}(substr(data, length(data) - 39), '":"') + 2, 26) END,
    {bytes}('{"sequence":' || sequence || CASE woken WHEN 1 THEN ',"woken":true,' ELSE ',' END || substr(data, 2))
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
