//! Keeps many like messages small: each is compressed against the first of its kind.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use bytes::Bytes;
use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use parking_lot::Mutex;

use crate::tally::digest;

/// A longer sample slows down every message.
const SAMPLE_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Packer {
    samples: Mutex<HashMap<u64, Arc<Vec<u8>>>>,
}

#[derive(Clone)]
pub(crate) struct Packed {
    sample: Arc<Vec<u8>>,
    bytes: Arc<[u8]>,
}

impl Packer {
    /// A client must not be able to make up kinds.
    pub(crate) fn pack(&self, kind: impl Hash, plain: &[u8]) -> Packed {
        let first = || Arc::new(plain[..plain.len().min(SAMPLE_BYTES)].to_vec());
        let sample = self.samples.lock().entry(digest(kind)).or_insert_with(first).clone();
        Packed { bytes: compress_prepend_size_with_dict(plain, &sample).into(), sample }
    }
}

impl Packed {
    pub(crate) fn unpack(&self) -> Bytes {
        decompress_size_prepended_with_dict(&self.bytes, &self.sample).expect("it was packed here").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_comes_first_all_come_back_the_same() {
        let texts = ["", "a", "abcd", &"abcde".repeat(2000)];
        for first in texts {
            let packer = Packer::default();
            [first].iter().chain(&texts).for_each(|text| assert_eq!(packer.pack((), text.as_bytes()).unpack(), *text));
        }
    }
}
