CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    harness TEXT NOT NULL,
    is_lane INTEGER NOT NULL,
    folder TEXT NOT NULL,
    unattended INTEGER NOT NULL DEFAULT 0,
    seen_ms INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE state (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    component TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (conversation, component, key)
) WITHOUT ROWID;

CREATE TABLE timers (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    component TEXT NOT NULL,
    key TEXT NOT NULL,
    label TEXT NOT NULL,
    payload TEXT NOT NULL,
    awaited INTEGER NOT NULL,
    since_ms INTEGER NOT NULL,
    due_ms INTEGER NOT NULL,
    PRIMARY KEY (conversation, component, key)
) WITHOUT ROWID;
CREATE INDEX timers_by_due ON timers (conversation, due_ms);
CREATE INDEX awaited_timers ON timers (conversation, due_ms) WHERE awaited;

-- `claimed` is set by the supervisor. `matched` and `ending` hold its reports, as JSON, until the
-- component has taken them.
CREATE TABLE processes (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    component TEXT NOT NULL,
    key TEXT NOT NULL,
    label TEXT NOT NULL,
    request TEXT NOT NULL,
    shell TEXT NOT NULL,
    folder TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    due_ms INTEGER NOT NULL,
    claimed INTEGER NOT NULL DEFAULT 0,
    matched TEXT,
    ending TEXT,
    UNIQUE (conversation, component, key)
);
CREATE INDEX processes_by_due ON processes (conversation, due_ms);
CREATE INDEX processes_with_reports ON processes (conversation)
    WHERE matched IS NOT NULL OR ending IS NOT NULL;

CREATE TABLE lanes (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    key TEXT NOT NULL,
    label TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    due_ms INTEGER,
    PRIMARY KEY (conversation, key)
) WITHOUT ROWID;

-- Advice has no key, and starts no turn.
CREATE TABLE outbox (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    component TEXT NOT NULL,
    key TEXT,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    details TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    UNIQUE (conversation, component, key)
);

CREATE TABLE holds (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    component TEXT NOT NULL,
    PRIMARY KEY (conversation, component)
) WITHOUT ROWID;

CREATE TABLE tool_results (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (conversation, call_id)
) WITHOUT ROWID;

CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at_ms INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    component TEXT NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    details TEXT NOT NULL,
    is_incident INTEGER NOT NULL
);
CREATE INDEX journal_by_time ON journal (at_ms);
