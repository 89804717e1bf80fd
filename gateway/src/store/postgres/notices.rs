//! Tells a node that another has changed the queue. A notice that is missed only costs the wait for the next look.

use std::time::Duration;

use tokio::sync::watch;
use tokio_postgres::{AsyncMessage, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// A notice holds its sender's `origin`.
pub(super) async fn listen(config: Config, tls: MakeRustlsConnect, origin: u64, notices: watch::Sender<()>) {
    let origin = origin.to_string();
    loop {
        if let Ok((client, mut connection)) = config.connect(tls.clone()).await {
            let receive = async {
                while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                    if let AsyncMessage::Notification(notice) = message
                        && notice.payload() != origin
                    {
                        notices.send_replace(());
                    }
                }
                Err::<(), ()>(())
            };
            _ = tokio::try_join!(receive, async { client.batch_execute("LISTEN edsn_gateway").await.map_err(drop) });
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
