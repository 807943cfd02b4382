-- Columns hold what is searched for. The rest of each record is JSON.

CREATE TABLE projects (
    id       TEXT PRIMARY KEY,
    root     TEXT NOT NULL,
    settings TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE TABLE fingerprints (
    kind    TEXT NOT NULL,
    value   TEXT NOT NULL,
    project TEXT NOT NULL REFERENCES projects (id),
    PRIMARY KEY (kind, value, project)
) STRICT, WITHOUT ROWID;

CREATE INDEX fingerprints_by_project ON fingerprints (project);

-- One row, for what belongs to no project.
CREATE TABLE user (
    id         INTEGER PRIMARY KEY CHECK (id = 1),
    settings   TEXT NOT NULL,
    last_alert INTEGER NOT NULL
) STRICT;

INSERT INTO user VALUES (1, '{}', 0);

CREATE TABLE plans (
    id      TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id),
    slug    TEXT NOT NULL,
    file    TEXT,
    setup   TEXT NOT NULL,
    UNIQUE (project, slug)
) STRICT;

-- Progress stands apart from what was imported, so that a step rewrites only a small row.
CREATE TABLE plan_progress (
    plan     TEXT PRIMARY KEY REFERENCES plans (id) ON DELETE CASCADE,
    state    TEXT NOT NULL,
    stopped  INTEGER,
    alerts   INTEGER NOT NULL,
    progress TEXT NOT NULL
) STRICT;

CREATE TABLE tasks (
    plan     TEXT NOT NULL REFERENCES plans (id) ON DELETE CASCADE,
    key      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    spec     TEXT NOT NULL,
    PRIMARY KEY (plan, key)
) STRICT;

CREATE TABLE task_progress (
    plan     TEXT NOT NULL,
    key      INTEGER NOT NULL,
    progress TEXT NOT NULL,
    PRIMARY KEY (plan, key),
    FOREIGN KEY (plan, key) REFERENCES tasks (plan, key) ON DELETE CASCADE
) STRICT;

CREATE TABLE providers (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    seq     INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id),
    time    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    plan    TEXT,
    task    TEXT,
    message TEXT NOT NULL
) STRICT;

CREATE INDEX events_by_project ON events (project, seq);
