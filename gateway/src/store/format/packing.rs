//! Compresses what there is much of: LZ4 blocks, against a dictionary. A value without the mark is as format 1 left it.

use bytes::Bytes;
use lz4_flex::block::{compress_into_with_dict, decompress_size_prepended_with_dict, get_maximum_output_size};

use super::dictionaries;
use crate::store::StoreError;

/// JSON never starts with it.
const RECORD_MARK: &[u8] = b"\x02";
/// A body may be any file, so its mark is long enough that none starts with it by chance.
const BODY_MARK: &[u8] = b"\xf5\x02E\0\x9dS";

/// A record repeats its own ID.
pub fn pack_record(json: &[u8], dictionary: &str, id: &str) -> Bytes {
    pack(RECORD_MARK, json, [dictionary, id].concat().as_bytes())
}

pub fn unpack_record(stored: Bytes, dictionary: &str, id: &str) -> Result<Bytes, StoreError> {
    unpack(RECORD_MARK, stored, [dictionary, id].concat().as_bytes())
}

pub fn pack_body(body: &[u8]) -> Bytes {
    pack(BODY_MARK, body, dictionaries::MESSAGE.as_bytes())
}

pub fn unpack_body(stored: Bytes) -> Result<Bytes, StoreError> {
    unpack(BODY_MARK, stored, dictionaries::MESSAGE.as_bytes())
}

fn pack(mark: &[u8], plain: &[u8], dictionary: &[u8]) -> Bytes {
    let head = [mark, &(plain.len() as u32).to_le_bytes()].concat();
    let mut packed = vec![0; head.len() + get_maximum_output_size(plain.len())];
    packed[..head.len()].copy_from_slice(&head);
    let size = compress_into_with_dict(plain, &mut packed[head.len()..], dictionary).expect("there is room");
    packed.truncate(head.len() + size);
    packed.into()
}

fn unpack(mark: &[u8], stored: Bytes, dictionary: &[u8]) -> Result<Bytes, StoreError> {
    let Some(packed) = stored.strip_prefix(mark) else { return Ok(stored) };
    let plain = decompress_size_prepended_with_dict(packed, dictionary);
    plain.map(Bytes::from).map_err(|error| StoreError::Damaged(format!("a row cannot be unpacked: {error}")))
}

#[cfg(test)]
mod tests {
    use super::dictionaries::*;
    use super::*;

    #[test]
    fn any_body_comes_back_the_same_also_one_that_looks_packed() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Vec::from_iter((0..100_000).map(|_| random.u8(..)));
        for body in [b"", BODY_MARK, &pack_body(b"a"), &noise, MESSAGE.repeat(40).as_bytes()] {
            assert_eq!(unpack_body(pack_body(body)).unwrap(), body);
        }
    }

    #[test]
    fn the_dictionaries_are_those_that_stores_were_written_with() {
        let all = [TASK, JOB, ATTEMPT, PROCESS, PROCESS_KEY, MESSAGE].join("\n");
        assert_eq!(crate::model::digest(all.as_bytes()), "LWrGQ8wukUwdzuUGqlMj9MB52z8HFDM5OgqgqXq_uoI");
    }
}
