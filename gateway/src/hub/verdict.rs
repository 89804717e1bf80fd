//! In TLS 1.3 the hub judges our certificate after we have written. This notes when it has let us in.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use rustls::{ClientConnection, ProtocolVersion};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::client::TlsStream;

use super::connect::Stream;

/// Whether the hub has yet to say anything about our certificate.
#[derive(Clone, Default)]
pub struct Verdict(Arc<AtomicBool>);

impl Verdict {
    pub fn is_awaited(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// A byte of an answer, or a session ticket, shows that the handshake is over.
    pub fn listen_to<S: Stream>(&self, stream: TlsStream<S>) -> impl Stream + use<S> {
        self.0.store(stream.get_ref().1.protocol_version() == Some(ProtocolVersion::TLSv1_3), Ordering::Relaxed);
        Listening(stream, self.clone())
    }
}

struct Listening<S>(TlsStream<S>, Verdict);

impl<S: Stream> AsyncRead for Listening<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.0).poll_read(context, buffer);
        let session = self.0.get_mut().1;
        // Bytes that came together with an alert are still in the session.
        if buffer.filled().len() > before || session.tls13_tickets_received() > 0 || has_unread(session) {
            self.1.0.store(false, Ordering::Relaxed);
        }
        read
    }
}

impl<S: Stream> AsyncWrite for Listening<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

fn has_unread(session: &mut ClientConnection) -> bool {
    session.reader().into_first_chunk().is_ok_and(|bytes| !bytes.is_empty())
}
