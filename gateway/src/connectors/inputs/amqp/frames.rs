//! Reads what an AMQP broker sends.
//!
//! The library takes every short string to be UTF-8, which publishers need not keep to. So deliveries are read
//! here, skipping all that we do not use.

use std::io;

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, basic, channel, connection, constants};
use bytes::{Buf, Bytes};
use edsn_schemas::MAX_DOCUMENT_BYTES;
use percent_encoding::{CONTROLS, percent_encode};
use tokio_util::codec::LengthDelimitedCodec;

/// Its type, channel and length.
const FRAME_START_BYTES: usize = 7;
/// The class and method of `basic.deliver`.
const DELIVER: [u8; 4] = [0, 60, 0, 60];

pub enum Incoming {
    Method(AMQPClass),
    Delivery(Delivery),
}

#[derive(Default)]
pub struct Delivery {
    pub tag: u64,
    pub is_redelivered: bool,
    pub id: Option<String>,
    pub content_type: Option<String>,
    /// One byte past the limit is enough to be refused for it.
    pub body: Vec<u8>,
}

/// Puts a delivery together from its frames.
#[derive(Default)]
pub struct Assembly {
    delivery: Delivery,
    bytes_to_come: u64,
}

pub fn codec() -> LengthDelimitedCodec {
    let mut frames = LengthDelimitedCodec::builder();
    frames.length_field_offset(3).length_adjustment(FRAME_START_BYTES as isize + 1).num_skip(0);
    frames.max_frame_length(MAX_DOCUMENT_BYTES).new_codec()
}

impl Assembly {
    pub fn add(&mut self, frame: Bytes) -> io::Result<Option<Incoming>> {
        let payload = frame.slice(FRAME_START_BYTES..frame.len() - 1);
        let malformed = || io::Error::other("what the server sends is not AMQP 0-9-1; check the port");
        match frame[0] {
            constants::FRAME_HEARTBEAT => return Ok(None),
            constants::FRAME_METHOD if payload.starts_with(&DELIVER) => {
                return self.begin(payload).map(|()| None).ok_or_else(malformed);
            }
            constants::FRAME_HEADER => self.describe(payload).ok_or_else(malformed)?,
            constants::FRAME_BODY => {
                self.bytes_to_come = self.bytes_to_come.checked_sub(payload.len() as u64).ok_or_else(malformed)?;
                let room = MAX_DOCUMENT_BYTES + 1 - self.delivery.body.len();
                self.delivery.body.extend_from_slice(&payload[..payload.len().min(room)]);
            }
            _ => match parse_frame(&frame[..]) {
                Ok((_, AMQPFrame::Method(_, method))) => return unless_ending(method).map(Some),
                _ => return Err(malformed()),
            },
        }
        Ok((self.bytes_to_come == 0).then(|| Incoming::Delivery(std::mem::take(&mut self.delivery))))
    }

    fn begin(&mut self, mut method: Bytes) -> Option<()> {
        take(&mut method, DELIVER.len())?;
        let _consumer = short_string(&mut method)?;
        self.delivery.tag = method.try_get_u64().ok()?;
        self.delivery.is_redelivered = method.try_get_u8().ok()? & 1 == 1;
        Some(())
    }

    fn describe(&mut self, mut header: Bytes) -> Option<()> {
        let _class_and_weight = take(&mut header, 4)?;
        self.bytes_to_come = header.try_get_u64().ok()?;
        let flags = header.try_get_u16().ok()?;
        let mut property = |position: u8, read: fn(&mut Bytes) -> Option<Bytes>| {
            if flags & (0x8000 >> position) == 0 { Some(Bytes::new()) } else { read(&mut header) }
        };
        self.delivery.content_type = text(&property(0, short_string)?);
        let _content_encoding = property(1, short_string)?;
        let _headers = property(2, table)?;
        let _delivery_mode = property(3, octet)?;
        let _priority = property(4, octet)?;
        let _correlation_id = property(5, short_string)?;
        let _reply_to = property(6, short_string)?;
        let _expiration = property(7, short_string)?;
        self.delivery.id = text(&property(8, short_string)?);
        Some(())
    }
}

fn unless_ending(method: AMQPClass) -> io::Result<Incoming> {
    match method {
        AMQPClass::Connection(connection::AMQPMethod::Close(connection::Close { reply_text, .. }))
        | AMQPClass::Channel(channel::AMQPMethod::Close(channel::Close { reply_text, .. })) => {
            Err(io::Error::other(format!("the broker refuses: {reply_text}")))
        }
        AMQPClass::Basic(basic::AMQPMethod::Cancel(_)) => {
            Err(io::Error::other("the broker ended the subscription; check that the queue exists"))
        }
        method => Ok(Incoming::Method(method)),
    }
}

/// Different bytes stay different, since an ID tells messages apart.
fn text(bytes: &[u8]) -> Option<String> {
    let plain = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Some(plain.map_or_else(|| percent_encode(bytes, CONTROLS).to_string(), str::to_owned))
        .filter(|text| !text.is_empty())
}

fn take(bytes: &mut Bytes, count: usize) -> Option<Bytes> {
    (count <= bytes.len()).then(|| bytes.split_to(count))
}

fn octet(bytes: &mut Bytes) -> Option<Bytes> {
    take(bytes, 1)
}

fn short_string(bytes: &mut Bytes) -> Option<Bytes> {
    let length = bytes.try_get_u8().ok()?;
    take(bytes, length.into())
}

fn table(bytes: &mut Bytes) -> Option<Bytes> {
    let length = bytes.try_get_u32().ok()?;
    take(bytes, length as usize)
}
