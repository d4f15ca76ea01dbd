"""Define the tables of the SQLite database. docs/internals/store.md describes each table."""

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"WGAT")

_FORMAT_2 = """
CREATE TABLE clock (version INTEGER NOT NULL);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL, active REAL NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX tasks_by_conversation ON tasks (conversation) WHERE conversation != '';
CREATE TABLE news (
    task INTEGER NOT NULL, change INTEGER NOT NULL, PRIMARY KEY (task, change)
) WITHOUT ROWID;
CREATE TABLE comments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, task INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE INDEX comments_by_task ON comments (task);
CREATE TABLE letters (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, record TEXT NOT NULL);
CREATE TABLE viewed (
    task INTEGER NOT NULL, path BLOB NOT NULL, record TEXT NOT NULL, PRIMARY KEY (task, path)
) WITHOUT ROWID;
CREATE TABLE checks (
    change INTEGER PRIMARY KEY, subject TEXT NOT NULL, status INTEGER NOT NULL,
    seconds REAL NOT NULL, output BLOB NOT NULL
);
CREATE TABLE agents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, connected INTEGER NOT NULL, task INTEGER NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX connected_agents ON agents (id) WHERE connected;
CREATE INDEX agents_by_task ON agents (task);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, agent INTEGER NOT NULL, task INTEGER NOT NULL,
    state TEXT NOT NULL, forwarded INTEGER NOT NULL, time REAL NOT NULL, version INTEGER NOT NULL,
    shelved TEXT, entry TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX changes_by_state ON changes (state, agent);
CREATE INDEX changes_by_task ON changes (task, state);
CREATE INDEX changes_by_version ON changes (version);
CREATE INDEX forwarded_changes ON changes (state) WHERE forwarded;
CREATE TABLE rewrites (
    path BLOB NOT NULL, version INTEGER NOT NULL,
    old TEXT, old_size INTEGER, new TEXT NOT NULL, new_size INTEGER NOT NULL
);
CREATE INDEX rewrites_by_path ON rewrites (path, version);
CREATE TABLE journal (
    token TEXT NOT NULL, recorded INTEGER NOT NULL, postponed TEXT NOT NULL, shelved TEXT,
    record TEXT NOT NULL
);
CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, task INTEGER NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX checkpoints_by_root ON checkpoints (root);
CREATE INDEX checkpoints_by_task ON checkpoints (task);
CREATE TABLE baselines (root BLOB PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE listings (root BLOB NOT NULL, digest BLOB NOT NULL, data BLOB NOT NULL);
CREATE UNIQUE INDEX listings_by_digest ON listings (root, digest);
CREATE TABLE landings (version INTEGER NOT NULL, change INTEGER NOT NULL, root BLOB);
CREATE INDEX landings_by_version ON landings (version);
"""
ADDED_IN_FORMAT_3 = """
CREATE TABLE host_answers (
    task INTEGER NOT NULL, project BLOB NOT NULL, pattern TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (task, project, pattern)
) WITHOUT ROWID;
CREATE TABLE traffic (
    task INTEGER NOT NULL, host TEXT NOT NULL, connections INTEGER NOT NULL, sent INTEGER NOT NULL,
    refusals INTEGER NOT NULL, cause TEXT, PRIMARY KEY (task, host)
) WITHOUT ROWID;
CREATE TABLE authorship (
    path BLOB PRIMARY KEY, time REAL NOT NULL, written BLOB NOT NULL, touched BLOB NOT NULL,
    versions TEXT NOT NULL
);
"""
SCHEMA = _FORMAT_2 + ADDED_IN_FORMAT_3
