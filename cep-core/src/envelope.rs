//! The wrapping that every saved file and message shares.
//!
//! | Bytes | Hold |
//! |---|---|
//! | 8 | `PORTENT` and a zero |
//! | 12 | the kind, padded with zeros |
//! | 4 | the kind's format version |
//! | 8 | the length of the payload |
//! | any | the payload, in [postcard](https://docs.rs/postcard) |
//! | 4 | CRC-32 of everything before |
//!
//! Numbers are little-endian.
//!
//! ```
//! use cep_core::envelope::Format;
//!
//! const NOTE: Format = Format::new("note", 1);
//! let bytes = NOTE.seal(&"hello")?;
//! assert_eq!(NOTE.open::<String>(&bytes)?, "hello");
//! assert!(NOTE.open::<String>(&bytes[..bytes.len() - 1]).is_err());
//! # Ok::<(), cep_core::envelope::EnvelopeError>(())
//! ```

use serde::{Serialize, de::DeserializeOwned};

const MAGIC: &[u8; 8] = b"PORTENT\0";
const KIND_LEN: usize = 12;
const HEADER_LEN: usize = MAGIC.len() + KIND_LEN + 4 + 8;
const CHECKSUM_LEN: usize = 4;

/// A kind of saved thing, with the format version that this build writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    kind: &'static str,
    version: u32,
}

/// Why saved bytes cannot be opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EnvelopeError {
    /// They were not written by Portent.
    #[error("not a Portent {expected}")]
    #[non_exhaustive]
    Foreign {
        /// The kind that was asked for.
        expected: &'static str,
    },
    /// They hold another kind of thing.
    #[error("this is a Portent {}, not a {expected}", .found.escape_debug())]
    #[non_exhaustive]
    WrongKind {
        /// The kind that was asked for.
        expected: &'static str,
        /// The kind that they hold.
        found: String,
    },
    /// They were written by a later release.
    #[error(
        "this {kind} has format version {found}, newer than version {supported} that this build reads; upgrade Portent"
    )]
    #[non_exhaustive]
    Newer {
        /// The kind that they hold.
        kind: &'static str,
        /// Their version.
        found: u32,
        /// The newest version that this build reads.
        supported: u32,
    },
    /// Their end is missing.
    #[error("the {kind} is truncated after {len} bytes; use a backup, or make it again")]
    #[non_exhaustive]
    Truncated {
        /// The kind that was asked for.
        kind: &'static str,
        /// How many bytes there are.
        len: usize,
    },
    /// They changed after they were written, or do not make sense.
    #[error("the {kind} is damaged ({cause}); use a backup, or make it again")]
    #[non_exhaustive]
    Damaged {
        /// The kind that was asked for.
        kind: &'static str,
        /// What is wrong.
        cause: String,
    },
}

/// A value inside another, which only its owner decodes. The outer envelope guards it.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Part {
    kind: String,
    version: u32,
    payload: Vec<u8>,
}

impl Format {
    /// A format. The kind is a noun for messages, of at most 12 bytes.
    pub const fn new(kind: &'static str, version: u32) -> Self {
        assert!(kind.len() <= KIND_LEN);
        Self { kind, version }
    }

    /// Encodes and wraps a value.
    pub fn seal<T: Serialize + ?Sized>(self, payload: &T) -> Result<Vec<u8>, EnvelopeError> {
        let mut bytes = [MAGIC, self.kind.as_bytes()].concat();
        bytes.resize(MAGIC.len() + KIND_LEN, 0);
        bytes.extend(self.version.to_le_bytes());
        bytes.resize(HEADER_LEN, 0);
        let mut bytes = postcard::to_extend(payload, bytes).map_err(|error| self.damaged(error))?;
        let payload_len = (bytes.len() - HEADER_LEN) as u64;
        bytes[HEADER_LEN - 8..HEADER_LEN].copy_from_slice(&payload_len.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Checks, unwraps and decodes a value written in this very version.
    pub fn open<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, EnvelopeError> {
        let version = self.version_of(bytes)?;
        if version != self.version {
            return Err(self.damaged(format_args!("unknown format version {version}")));
        }
        self.decode(&bytes[HEADER_LEN..bytes.len() - CHECKSUM_LEN])
    }

    /// Encodes a value to go inside another.
    pub fn to_part<T: Serialize + ?Sized>(self, payload: &T) -> Result<Part, EnvelopeError> {
        let payload = postcard::to_extend(payload, Vec::new()).map_err(|error| self.damaged(error))?;
        Ok(Part { kind: self.kind.into(), version: self.version, payload })
    }

    /// Decodes the part of this kind and version, if there is one.
    pub fn among<T: DeserializeOwned>(self, parts: &[Part]) -> Result<Option<T>, EnvelopeError> {
        let own = parts.iter().find(|part| part.kind == self.kind && part.version == self.version);
        own.map(|part| self.decode(&part.payload)).transpose()
    }

    fn decode<T: DeserializeOwned>(self, payload: &[u8]) -> Result<T, EnvelopeError> {
        match postcard::take_from_bytes(payload) {
            Ok((value, [])) => Ok(value),
            Ok(_) => Err(self.damaged("it is longer than its contents")),
            Err(error) => Err(self.damaged(error)),
        }
    }

    /// Checks the bytes and says which version wrote them, so that an older one can be migrated.
    pub fn version_of(self, bytes: &[u8]) -> Result<u32, EnvelopeError> {
        let truncated = || EnvelopeError::Truncated { kind: self.kind, len: bytes.len() };
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
            return Err(EnvelopeError::Foreign { expected: self.kind });
        }
        let (_, rest) = bytes.split_first_chunk::<8>().ok_or_else(truncated)?;
        let (kind, rest) = rest.split_first_chunk::<KIND_LEN>().ok_or_else(truncated)?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let (payload_len, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let (payload, checksum) = rest.split_last_chunk().ok_or_else(truncated)?;
        if (payload.len() as u64) < u64::from_le_bytes(*payload_len) {
            return Err(truncated());
        }
        if crc32fast::hash(&bytes[..bytes.len() - CHECKSUM_LEN]) != u32::from_le_bytes(*checksum) {
            return Err(self.damaged("its checksum does not match"));
        }
        let found = String::from_utf8_lossy(kind).trim_end_matches('\0').to_owned();
        if found != self.kind {
            return Err(EnvelopeError::WrongKind { expected: self.kind, found });
        }
        match u32::from_le_bytes(*version) {
            found if found > self.version => {
                Err(EnvelopeError::Newer { kind: self.kind, found, supported: self.version })
            }
            version => Ok(version),
        }
    }

    /// The error for contents that decode but do not make sense.
    pub fn damaged(self, cause: impl ToString) -> EnvelopeError {
        EnvelopeError::Damaged { kind: self.kind, cause: cause.to_string() }
    }
}

/// Mends the length and the checksum of altered bytes, so that tests and fuzzers reach the decoder behind them.
pub fn reseal(bytes: &mut [u8]) {
    let Some(payload_len) = bytes.len().checked_sub(HEADER_LEN + CHECKSUM_LEN) else { return };
    bytes[HEADER_LEN - 8..HEADER_LEN].copy_from_slice(&(payload_len as u64).to_le_bytes());
    let (body, checksum) = bytes.split_at_mut(HEADER_LEN + payload_len);
    checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
}
