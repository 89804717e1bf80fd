//! What the `amqp` and `jms` inputs have in common.

use crate::model::{Format, digest};
use crate::profiles::{Offer, charset_of};

/// How many messages a broker may send ahead of their acknowledgements.
pub const PREFETCH: u16 = 16;

impl Offer {
    pub fn of_message(id: Option<String>, content_type: Option<&str>, bytes: Vec<u8>) -> Self {
        let (charset, flaw) = match charset_of(content_type.unwrap_or_default()) {
            Ok(charset) => (charset, None),
            Err(cause) => (None, Some(format!("its content type: {cause}"))),
        };
        let format = content_type.and_then(Format::of_media_type);
        // Fetching it again makes no second job. Other bytes under the same ID do, so that nothing is lost.
        let key = id.as_ref().map(|id| format!("{id} {}", digest(&bytes)));
        Self { format, charset, flaw, key, source: id, bytes: bytes.into(), ..Self::default() }
    }
}
