-- One row: the folder, and the limits that its last point was made under.
CREATE TABLE settings (
    root BLOB NOT NULL,
    keep_days INTEGER NOT NULL,
    file_mb INTEGER NOT NULL,
    total_mb INTEGER NOT NULL
);

-- `author` made the changes between this point and the next.
CREATE TABLE points (
    id INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    call TEXT NOT NULL,
    is_incomplete INTEGER NOT NULL,
    author TEXT NOT NULL
);

-- What each conversation in the folder last said that it was doing.
CREATE TABLE activity (
    conversation TEXT PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    author TEXT NOT NULL,
    call TEXT NOT NULL
);

-- A version of a path. It is in the points from `since` to just before `until`.
CREATE TABLE entries (
    folder BLOB NOT NULL,
    name BLOB NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    mode INTEGER NOT NULL,
    content BLOB NOT NULL,
    left_out TEXT,
    stamp INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    PRIMARY KEY (folder, name, since)
) WITHOUT ROWID;

CREATE INDEX left_out_now ON entries (left_out) WHERE left_out IS NOT NULL AND until IS NULL;

-- How each folder stood at the newest point, so that the entries of an unchanged one are not read.
CREATE TABLE folders (path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, bytes INTEGER NOT NULL) WITHOUT ROWID;
