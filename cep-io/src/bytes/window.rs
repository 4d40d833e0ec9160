//! A buffer that always holds a whole record, so that records can be read in place.

use std::{
    io::{self, Read},
    ops::Range,
};

use super::{ByteStream, PAUSED};
use crate::{ReadError, limits};

const INITIAL_BYTES: usize = 1 << 17;

pub struct ByteWindow {
    stream: ByteStream,
    buffer: Vec<u8>,
    unread: Range<usize>,
    has_ended: bool,
    /// The line that the unread bytes start on.
    line: u64,
    /// Whether the last byte taken was a carriage return, whose line feed may follow.
    after_return: bool,
    /// Whether the stream ran dry and the caller has not yet been told.
    ran_dry: bool,
    /// Whether it will give no more, though it has not ended.
    is_paused: bool,
}

impl ByteWindow {
    pub fn new(stream: ByteStream) -> Self {
        Self {
            stream,
            buffer: vec![0; INITIAL_BYTES],
            unread: 0..0,
            has_ended: false,
            line: 1,
            after_return: false,
            ran_dry: false,
            is_paused: false,
        }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Takes a pause for the end.
    pub fn end(&mut self) {
        (self.has_ended, self.is_paused) = (true, false);
    }

    /// All that has not been taken, of a stream that has been stopped.
    pub fn drain(&mut self) -> Vec<u8> {
        let mut rest = self.unread().to_vec();
        // It ends in an error, with all the bytes before that.
        _ = self.stream.read_to_end(&mut rest);
        rest
    }

    #[inline]
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Bytes that were just taken.
    #[inline]
    pub fn get(&self, taken: Range<usize>) -> &[u8] {
        &self.buffer[taken]
    }

    /// Takes a line of `len` bytes, which holds no line end, and the line end after it if there is one.
    #[inline]
    pub fn take_line(&mut self, len: usize) -> Range<usize> {
        let taken = self.unread.start..self.unread.start + len;
        let (ending, after_return) = match self.buffer[taken.end..self.unread.end] {
            [b'\r', b'\n', ..] => (2, false),
            [byte, ..] => (1, byte == b'\r'),
            [] => (0, false),
        };
        self.line += u64::from(len > 0 || !self.after_return || after_return || ending == 2);
        self.after_return = after_return;
        self.unread.start = taken.end + ending;
        taken
    }

    /// Takes so many lines, none of them empty, which with the line feeds that end them are `len` bytes.
    pub fn take_lines(&mut self, lines: usize, len: usize) {
        self.line += lines as u64;
        self.after_return &= lines == 0;
        self.unread.start += len;
    }

    /// Takes bytes that may hold line ends.
    pub fn take(&mut self, len: usize) -> Range<usize> {
        let taken = self.unread.start..self.unread.start + len;
        for &byte in &self.buffer[taken.clone()] {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_return);
            self.after_return = byte == b'\r';
        }
        self.unread.start = taken.end;
        taken
    }

    /// Reads more, or finds the end. Returns false if a live stream has nothing just now.
    pub fn refill(&mut self) -> Result<bool, ReadError> {
        if self.unread.len() >= limits::RECORD_BYTES {
            return Err(ReadError::too_long("the record").on_line(self.line));
        }
        if std::mem::take(&mut self.ran_dry) && !self.has_ended || self.is_paused {
            return Ok(false);
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(self.buffer.len() * 2, 0);
        }
        // The caller scans an unfinished record from its start again, so a long one must grow quickly.
        let (before, enough) = (self.unread.end, (self.unread.end * 2).clamp(1, self.buffer.len()));
        while self.unread.end < enough && !self.has_ended {
            match self.stream.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => self.has_ended = true,
                Ok(count) => self.unread.end += count,
                Err(error) if [io::ErrorKind::WouldBlock, PAUSED].contains(&error.kind()) => {
                    self.is_paused = error.kind() == PAUSED;
                    self.ran_dry = self.unread.end > before;
                    return Ok(self.ran_dry);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(ReadError::from(error).on_line(self.line)),
            }
        }
        Ok(true)
    }
}
