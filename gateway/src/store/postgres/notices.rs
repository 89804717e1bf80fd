//! Signals between nodes, by `NOTIFY`. One that is missed only costs the wait for the next poll.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Transaction;
use tokio_postgres::{AsyncMessage, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::Signal;
use crate::store::signals::Signals;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// A notice is its sender's `origin`, followed by the numbers of the signals.
pub(super) async fn send(transaction: &Transaction<'_>, origin: u64, signals: Vec<&Signal>) -> Result<(), Error> {
    let numbers: BTreeSet<_> = signals.into_iter().map(|signal| signal.number()).collect();
    if numbers.is_empty() {
        return Ok(());
    }
    let numbers: String = numbers.iter().map(|number| format!(" {number}")).collect();
    transaction.batch_execute(&format!("NOTIFY edsn_gateway, '{origin}{numbers}'")).await
}

pub(super) async fn listen(config: Config, tls: MakeRustlsConnect, origin: u64, signals: Arc<Signals>) {
    let origin = origin.to_string();
    loop {
        if let Ok((client, mut connection)) = config.connect(tls.clone()).await {
            let receive = async {
                while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                    if let AsyncMessage::Notification(notice) = message
                        && let Some((sender, numbers)) = notice.payload().split_once(' ')
                        && sender != origin
                    {
                        numbers.split(' ').flat_map(str::parse).for_each(|number| signals.raise_number(number));
                    }
                }
                Err::<(), ()>(())
            };
            _ = tokio::try_join!(receive, async { client.batch_execute("LISTEN edsn_gateway").await.map_err(drop) });
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
