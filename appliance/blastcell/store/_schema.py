"""The database's schema, as a chain of migrations. A released step is never edited: add one after it."""

from sqlite_utils import Database, Migrations

migrations = Migrations("blastcell")


def _execute(db: Database, script: str) -> None:
    for statement in script.split(";"):
        db.execute(statement)


@migrations(name="001_analyses")
def _analyses(db: Database) -> None:
    _execute(
        db,
        """
        CREATE TABLE analyses (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            folder TEXT NOT NULL UNIQUE,
            status TEXT NOT NULL CHECK (status IN ('queued', 'running', 'done', 'failed', 'cancelled')),
            source TEXT NOT NULL,
            submitted_by TEXT NOT NULL,
            name TEXT NOT NULL,
            size INTEGER NOT NULL,
            md5 TEXT NOT NULL,
            sha1 TEXT NOT NULL,
            sha256 TEXT NOT NULL,
            options TEXT NOT NULL,
            submitted_at REAL NOT NULL,
            finished_at REAL,
            error TEXT,
            type TEXT,
            verdict TEXT,
            score INTEGER,
            revision INTEGER NOT NULL DEFAULT 0
        );
        CREATE INDEX analyses_by_status ON analyses (status);
        CREATE TABLE revisions (
            analysis INTEGER NOT NULL REFERENCES analyses ON DELETE CASCADE,
            revision INTEGER NOT NULL,
            verdict TEXT NOT NULL,
            score INTEGER NOT NULL,
            rules_digest TEXT NOT NULL,
            made_at REAL NOT NULL,
            PRIMARY KEY (analysis, revision)
        ) WITHOUT ROWID
        """,
    )
