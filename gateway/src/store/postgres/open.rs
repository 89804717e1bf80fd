//! Gets a database ready: its tables, and the rows of another store.

use deadpool_postgres::{Object, Transaction};
use tokio::sync::mpsc;
use tokio_postgres::Error;

use super::DIALECT;
use super::connections::Connections;
use crate::store::StoreError;
use crate::store::format::{FORMAT_VERSION, in_use};
use crate::store::row::Writes;
use crate::store::tables::TABLES;
use crate::store::transfer::Part;

/// Nodes that start together take turns under this advisory lock.
const MIGRATION_LOCK: u32 = u32::from_be_bytes(*b"EDSN");

pub(super) async fn bring_up_to_date(connections: &Connections) -> Result<(), StoreError> {
    match migrate(&mut connections.get().await?).await.map_err(|error| connections.explain(&error))? {
        Some(found) if found > FORMAT_VERSION => Err(StoreError::Newer { store: connections.name.clone(), found }),
        None => Err(in_use(&connections.name)),
        _ => Ok(()),
    }
}

/// Fills an empty store in one transaction, or says why not.
pub(super) async fn load(client: &Object, mut parts: mpsc::Receiver<Part>) -> Result<Result<(), &'static str>, Error> {
    let all = TABLES.iter().map(|table| table.name).collect::<Vec<_>>().join(", ");
    client.batch_execute(&format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; LOCK {all}")).await?;
    if client.query_one("SELECT EXISTS (TABLE tasks) OR EXISTS (TABLE jobs)", &[]).await?.try_get(0)? {
        return Ok(Err(
            "already holds tasks or jobs; use an empty database, unless an earlier try has filled this one",
        ));
    }
    // A gateway that has run here without work has left its profiles.
    client.batch_execute(&format!("TRUNCATE {all}")).await?;
    loop {
        match parts.recv().await {
            Some(Part::Rows(table, rows)) => {
                _ = super::writer::exchange(client, vec![Writes::saving(table, rows)], &[]).await?
            }
            Some(Part::End) => break,
            None => return Ok(Err("was left empty")),
        }
    }
    client.batch_execute(&format!("ANALYZE {all}; COMMIT")).await.map(Ok)
}

/// Returns the version that it found, or nothing if an older gateway is at work.
async fn migrate(client: &mut Object) -> Result<Option<u32>, Error> {
    let transaction = client.transaction().await?;
    let mut found = format_version(&transaction).await?;
    if found < FORMAT_VERSION {
        transaction.batch_execute(&format!("SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")).await?;
        // Another node may have been first.
        found = format_version(&transaction).await?;
    }
    if found < FORMAT_VERSION {
        if found > 0 {
            // This reads whole tables, and the lock keeps an older gateway from starting meanwhile.
            transaction
                .batch_execute("LOCK nodes; SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on")
                .await?;
            if transaction.query_opt(&DIALECT.living_node(), &[]).await?.is_some() {
                return Ok(None);
            }
        }
        // IDs must sort by their bytes, whatever the database's language.
        let types =
            [(" TEXT", " text COLLATE \"C\""), (" INTEGER", " bigint"), (" BLOB", " bytea"), (" WITHOUT ROWID", "")];
        let script =
            types.iter().fold(DIALECT.upgrade_from(found), |script, (sqlite, own)| script.replace(sqlite, own));
        let record = "CREATE TABLE receipts (writer bigint PRIMARY KEY, number bigint NOT NULL, at timestamptz NOT NULL); \
                      CREATE TABLE IF NOT EXISTS edsn_format (version integer PRIMARY KEY); INSERT INTO edsn_format";
        // A row's next version then fits in its page, which spares its indexes.
        let roomy =
            ["tasks", "jobs", "attempts", "processes"].map(|name| format!("ALTER TABLE {name} SET (fillfactor = 50);"));
        let script = script + &roomy.concat();
        transaction.batch_execute(&format!("{script} {record} VALUES ({FORMAT_VERSION})")).await?;
    }
    transaction.commit().await.map(|()| Some(found))
}

async fn format_version(transaction: &Transaction<'_>) -> Result<u32, Error> {
    let exists = "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'edsn_format'";
    if transaction.query_opt(exists, &[]).await?.is_none() {
        return Ok(0);
    }
    Ok(transaction.query_one("SELECT max(version) FROM edsn_format", &[]).await?.try_get::<_, i32>(0)?.unsigned_abs())
}
