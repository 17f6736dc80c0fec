//! Real SQLite databases in WAL mode.

use rusqlite::Connection;

use super::*;

fn open(home: &TestHome) -> Connection {
    let db = Connection::open(home.work.join("dev.db")).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS rows (data BLOB)")
        .unwrap();
    db
}

fn add(db: &Connection, kilobytes: i64) {
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        INSERT INTO rows SELECT randomblob(1000) FROM n";
    db.execute(rows, [kilobytes]).unwrap();
}

/// As a program that is killed does, with its side files left behind.
fn abandon(db: Connection) {
    db.set_db_config(
        rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
        true,
    )
    .unwrap();
}

/// Checks it, and counts its rows.
fn rows(db: &Connection) -> i64 {
    let verdict: String = db
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
    db.query_row("SELECT count(*) FROM rows", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn a_database_is_sound_after_any_undo() {
    for (kilobytes, is_open, is_held) in [
        (50, false, true),
        (50, true, true),
        (13_000, false, true),
        (13_000, true, true),
        (13_000, false, false),
        (13_000, true, false),
    ] {
        let case = format!("{kilobytes} kB, open: {is_open}, held: {is_held}");
        let home = home_with(if is_held { "" } else { "max_file_mb = 5" });
        sh(&home, "echo 'dev.db*' > .gitignore; echo good > main.py");
        let db = open(&home);
        add(&db, kilobytes);
        abandon(db);
        let db = open(&home);
        db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        add(&db, 10);
        abandon(db);

        let mut agent = Agent::open(&home, "root");
        admit(&mut agent, "make migrate");
        sh(&home, "echo broken > main.py");
        let db = open(&home);
        db.execute_batch(
            "DELETE FROM rows WHERE rowid % 2 = 0; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
        )
        .unwrap();
        add(&db, 3);
        let later = rows(&db);
        let still_open = is_open.then(|| open(&home));
        abandon(db);
        end_turn(&mut agent);

        let goes_back = is_held && !is_open;
        let said = undo(&home, i32::from(!goes_back), &["--yes"]);
        assert_eq!(read(&home, "main.py"), "good", "{case}");
        assert!(goes_back || said.contains("dev.db"), "{case}");
        if let Some(db) = still_open {
            add(&db, 0);
            assert_eq!(rows(&db), later + 1, "{case}");
        }
        let expected = if goes_back {
            kilobytes + 10
        } else {
            later + i64::from(is_open)
        };
        assert_eq!(rows(&open(&home)), expected, "{case}");
    }
}

#[test]
fn naming_one_of_its_files_restores_them_all() {
    let home = home_with("");
    let db = open(&home);
    add(&db, 20);
    abandon(db);
    let mut agent = Agent::open(&home, "root");
    admit(&mut agent, "make migrate");
    add(&open(&home), 500);
    end_turn(&mut agent);
    undo(&home, 0, &["--yes", "--", "dev.db-wal"]);
    assert_eq!(rows(&open(&home)), 20);
}
