//! One client's connection, and what it shows about whether an outcome has arrived.
//!
//! HTTP has no receipt. But a client that has given up has closed its socket, and its kernel answers our bytes with a
//! reset. So an outcome counts as given once it is written, and the client asks again, closes cleanly or stays.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::service::service_fn;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_util::either::Either;

use super::Front;
use crate::http::listener::{self, Socket};
use crate::model::{Task, TaskId, TaskState};
use crate::queue::{Reception, Told};

/// A client that is still there after this has its answer.
const STAY: Duration = Duration::from_millis(250);
/// For the reset that follows, if the client's close has crossed our answer.
const ROUND_TRIP: Duration = Duration::from_millis(20);

/// Requests with the same content wait for an answer to be written, so a client that stops reading is cut off.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    /// Of its certificate, where one is required.
    pub subject: Option<String>,
}

/// An outcome on its way to a client. Until it is settled, requests with the same content wait.
pub struct Telling {
    front: Arc<Front>,
    content: String,
    task: TaskId,
    state: TaskState,
    /// By the client.
    waited: Duration,
}

/// Notes what becomes of the bytes that are written.
struct Watched<'a> {
    socket: &'a mut Socket,
    progress: &'a watch::Sender<Progress>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unwritten,
    Writing,
    Written,
    Reset,
}

pub async fn converse(mut socket: Socket, front: Arc<Front>) {
    let client = Client { subject: front.settings.client_ca.as_ref().map(|_| subject(&socket).unwrap_or_default()) };
    let (telling, (progress, mut changes)) = (Mutex::new(None::<Telling>), watch::channel(Progress::Unwritten));
    let settle = |reception| telling.lock().take().into_iter().for_each(|told| told.settle(reception));
    let service = service_fn(|request| async {
        settle(Reception::Arrived);
        let (response, told) = Box::pin(front.answer(request, &client)).await;
        progress.send_replace(Progress::Unwritten);
        *telling.lock() = told;
        Ok::<_, Infallible>(response)
    });
    let note_stays = async {
        loop {
            _ = changes.wait_for(|now| *now == Progress::Written).await.map(drop);
            if tokio::time::timeout(STAY, changes.changed()).await.is_err() {
                settle(Reception::Arrived);
                _ = changes.changed().await;
            }
        }
    };
    let stalls = async {
        let mut changes = progress.subscribe();
        loop {
            _ = changes.wait_for(|now| *now == Progress::Writing).await.map(drop);
            if tokio::time::timeout(WRITE_TIMEOUT, changes.changed()).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = stalls => {}
        () = listener::converse(Watched { socket: &mut socket, progress: &progress }, service, &front.node) => {}
        () = note_stays => {}
    }
    let (last, waited) = (*progress.borrow(), telling.lock().as_ref().map(|told| told.waited));
    match (last, waited) {
        (Progress::Unwritten | Progress::Writing, _) | (_, None) => {}
        (Progress::Written, Some(waited)) if ends_cleanly(raw(&mut socket)).await => settle(Reception::HungUp(waited)),
        (Progress::Written | Progress::Reset, _) => settle(Reception::Missed),
    }
    _ = tokio::time::timeout(STAY, socket.shutdown()).await;
}

impl Telling {
    pub fn new(front: &Arc<Front>, content: String, task: &Task, waited: Duration) -> Self {
        *front.tellings.lock().entry(content.clone()).or_default() += 1;
        Self { front: front.clone(), content, task: task.id, state: task.state(), waited }
    }

    fn settle(self, reception: Reception) {
        let told = Told { content: self.content.clone(), task: self.task, state: self.state, reception };
        self.front.node.clone().spawn(async move {
            let node = &self.front.node;
            _ = node.writer.insist(told, &node.abandon).await.inspect_err(|error| tracing::error!("{error}"));
            drop(self);
        });
    }
}

impl Drop for Telling {
    fn drop(&mut self) {
        let mut tellings = self.front.tellings.lock();
        if let Some(others @ 1..) = tellings.remove(&self.content).map(|count| count - 1) {
            tellings.insert(self.content.clone(), others);
        }
    }
}

impl Watched<'_> {
    fn note<T>(&self, done: Poll<io::Result<T>>, next: impl Fn(Progress) -> Progress) -> Poll<io::Result<T>> {
        self.progress.send_if_modified(|now| {
            let next = match &done {
                Poll::Ready(Err(error)) if is_reset(error) && *now == Progress::Written => Progress::Reset,
                Poll::Ready(Ok(_)) if *now != Progress::Reset => next(*now),
                _ => *now,
            };
            std::mem::replace(now, next) != next
        });
        done
    }
}

impl AsyncRead for Watched<'_> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.socket).poll_read(context, buffer);
        self.note(read, |same| same)
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.note(written, |_| Progress::Writing)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.socket).poll_flush(context);
        self.note(flushed, |now| if now == Progress::Writing { Progress::Written } else { now })
    }

    /// TLS would write a farewell, which draws a reset from a client that has read everything.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}

async fn ends_cleanly(socket: &mut TcpStream) -> bool {
    let read_to_end = pin!(async {
        while socket.read(&mut [0; 512]).await? > 0 {}
        tokio::time::sleep(ROUND_TRIP).await;
        socket.take_error()?.map_or(Ok(()), Err)
    });
    !matches!(tokio::time::timeout(STAY, read_to_end).await, Ok(Err(_)))
}

fn is_reset(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe)
}

fn raw(socket: &mut Socket) -> &mut TcpStream {
    match socket {
        Either::Left(plain) => plain,
        Either::Right(secure) => secure.get_mut().0,
    }
}

fn subject(socket: &Socket) -> Option<String> {
    let Either::Right(secure) = socket else { return None };
    let (_, certificate) =
        x509_parser::parse_x509_certificate(secure.get_ref().1.peer_certificates()?.first()?).ok()?;
    Some(certificate.subject().to_string())
}
