-- What the supervisor keeps of a project beside its plans: what it watches, and each issue.
CREATE TABLE documents (
    project TEXT NOT NULL REFERENCES projects (id),
    name    TEXT NOT NULL,
    json    TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT;
