
-- What inputs remember of their sources.
CREATE TABLE taken_files (id TEXT PRIMARY KEY, version INTEGER NOT NULL, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX taken_files_profile ON taken_files (profile);
CREATE TABLE unacknowledged (id TEXT PRIMARY KEY, version INTEGER NOT NULL, profile TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE ticks (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);

CREATE TABLE path_claims (id TEXT PRIMARY KEY, version INTEGER NOT NULL, data TEXT NOT NULL);
