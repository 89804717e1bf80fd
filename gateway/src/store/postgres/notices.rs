//! Tells a node that another has changed the queue. A notice that is missed only costs the wait for the next look.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_postgres::AsyncMessage;

use super::connections::Hosts;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// A notice holds its sender's `origin`.
pub(super) async fn listen(hosts: Arc<Hosts>, origin: u64, notices: watch::Sender<()>) {
    let origin = origin.to_string();
    loop {
        let connecting = hosts.current().connect(hosts.tls.clone());
        if let Ok(Ok((client, mut connection))) = tokio::time::timeout(RECONNECT_PAUSE * 10, connecting).await {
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
