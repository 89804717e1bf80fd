//! What a statement returns, as JSON.
//!
//! Rows arrive in each type's binary form, and not every statement can stand inside a query. So they are handed back
//! to the server, which writes them as it does for the input.

use std::error::Error;
use std::pin::pin;

use bytes::BytesMut;
use edsn_schemas::MAX_DOCUMENT_BYTES;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesOrdered;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Column, Row, RowStream};

use crate::connectors::sql::{Fault, Session};

const MAX_ROWS: usize = 10_000;

/// A value of any type, untouched.
struct Binary<'a>(&'a [u8]);

pub async fn read(session: &Session, columns: &[Column], stream: RowStream) -> Result<String, Fault> {
    let (mut stream, mut rows, mut size) = (pin!(stream), Vec::new(), 0);
    while let Some(row) = session.step(stream.try_next()).await? {
        size += row.raw_size_bytes();
        rows.push(row);
        require_room(rows.len(), size)?;
    }
    let count = stream.rows_affected().unwrap_or_default();
    let objects = if rows.is_empty() { Vec::new() } else { objects(session, columns, &rows).await? };
    let reply = format!(r#"{{"count":{count},"rows":[{}]}}"#, objects.join(","));
    require_room(rows.len(), reply.len()).map(|()| reply)
}

async fn objects(session: &Session, columns: &[Column], rows: &[Row]) -> Result<Vec<String>, Fault> {
    if let Some(column) = columns.iter().find(|column| [Type::RECORD, Type::RECORD_ARRAY].contains(column.type_())) {
        let name = column.name();
        return Err(Fault::Mistake(format!("the column {name} is a record without a type; put to_json() around it")));
    }
    let kept = Vec::from_iter(columns.iter().enumerate().filter(|(_, column)| *column.type_() != Type::VOID));
    let types = Vec::from_iter(kept.iter().map(|(_, column)| column.type_().clone()));
    let list =
        kept.iter().zip(1..).map(|((_, column), n)| format!("${n} AS \"{}\"", column.name().replace('"', "\"\"")));
    let text = format!("SELECT to_json(returned.*)::text FROM (SELECT {}) returned", Vec::from_iter(list).join(", "));
    let (statement, kept) = (&session.step(session.client.prepare_typed(&text, &types)).await?, &kept);
    let written = rows.iter().map(|row| async move {
        let values: Result<Vec<Option<Binary>>, _> = kept.iter().map(|(index, _)| row.try_get(*index)).collect();
        let values = values?;
        let values = Vec::from_iter(values.iter().map(|value| value as &(dyn ToSql + Sync)));
        session.client.query_one(statement, &values).await?.try_get(0)
    });
    session.each(FuturesOrdered::from_iter(written)).await
}

fn require_room(rows: usize, bytes: usize) -> Result<(), Fault> {
    if rows <= MAX_ROWS && bytes <= MAX_DOCUMENT_BYTES {
        return Ok(());
    }
    let limit = format!("{MAX_ROWS} rows or {} MiB", MAX_DOCUMENT_BYTES >> 20);
    Err(Fault::Mistake(format!("the statement returns over the limit of {limit}, and was undone; let it return less")))
}

impl<'a> FromSql<'a> for Binary<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl ToSql for Binary<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// The library logs this.
impl std::fmt::Debug for Binary<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "({} bytes)", self.0.len())
    }
}
