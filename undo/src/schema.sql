-- One row: the limits that the last point was made under, for `undo` to make its own.
CREATE TABLE limits (keep_days INTEGER NOT NULL, file_mb INTEGER NOT NULL, total_mb INTEGER NOT NULL);

CREATE TABLE points (
    id INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    call TEXT NOT NULL,
    is_incomplete INTEGER NOT NULL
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
    PRIMARY KEY (folder, name, since)
) WITHOUT ROWID;

-- How each folder stood at the newest point, so that the entries of an unchanged one are not read.
CREATE TABLE folders (path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, bytes INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE pieces (digest BLOB PRIMARY KEY, packed BLOB NOT NULL);
