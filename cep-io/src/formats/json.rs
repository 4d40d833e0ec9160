//! Reads JSON objects as records, one after the other.

use std::{ops::Range, sync::Arc};

use cep_core::Text;

use super::{
    Block, ColumnarRecords, NextRecord, Records,
    flat::FlatRecord,
    json_frames::{self, Framing},
    json_object::Flattener,
};
use crate::{ErrorKind, ReadError, ReadOptions, bytes::ByteWindow, cells::CellForm, names::WantedFields};

/// The most cells in a block.
const BLOCK_CELLS: usize = 1 << 16;

pub struct Json {
    window: ByteWindow,
    framing: Framing,
    options: Arc<ReadOptions>,
    /// Bytes still to pass before the first object.
    preamble: usize,
    is_closed: bool,
    flattener: Flattener,
    /// How many names the last record had.
    names_told: usize,
    /// Scratch space for blocks.
    places: Vec<u32>,
}

enum JsonFrame {
    Found(Range<usize>, u64),
    Unfinished,
    End,
}

impl Json {
    pub fn new(window: ByteWindow, framing: Framing, options: Arc<ReadOptions>, flat: FlatRecord) -> Self {
        let preamble = if let Framing::Array { start, .. } = framing { start } else { 0 };
        let (names_told, places) = (flat.names.len(), Vec::new());
        Self {
            names_told,
            places,
            window,
            framing,
            options,
            preamble,
            is_closed: false,
            flattener: Flattener::new(flat),
        }
    }

    #[inline]
    fn frame(&mut self) -> Result<JsonFrame, ReadError> {
        let window = &mut self.window;
        if self.preamble > 0 || !window.unread().starts_with(b"{") {
            self.preamble -= window.take(window.unread().len().min(self.preamble)).len();
            window.take(window.unread().iter().take_while(|&&byte| byte <= b' ' || byte == b',').count());
        }
        let is_line = self.framing == Framing::Lines || self.options.is_comment(window.unread());
        let (unread, line) = (window.unread(), window.line());
        let malformed = |reason| Err(ReadError::new(ErrorKind::Malformed, reason).on_line(line));
        let len = match (&self.framing, unread.first()) {
            (_, None) if !window.has_ended() => return Ok(JsonFrame::Unfinished),
            (Framing::Array { .. }, None) if !self.is_closed => return malformed("the file ends inside the array"),
            (_, None) => return Ok(JsonFrame::End),
            _ if is_line => memchr::memchr2(b'\n', b'\r', unread),
            // Wrappers may follow each other, as pages of results do.
            (&Framing::Array { depth: depth @ 1.., .. }, Some(&next)) if self.is_closed || next == b']' => {
                let passed = match next {
                    _ if !self.is_closed => {
                        json_frames::wrapper_end(unread, depth).or(window.has_ended().then_some(unread.len()))
                    }
                    b'{' => {
                        json_frames::wrapped_list(unread, self.options.records.as_deref(), true).map(|list| list.start)
                    }
                    b'`' => return Ok(JsonFrame::End),
                    _ => None,
                };
                match passed {
                    Some(len) => (self.is_closed, self.preamble) = (!self.is_closed, len),
                    None if !window.has_ended() && (!self.is_closed || json_frames::value_len(unread).is_none()) => {
                        return Ok(JsonFrame::Unfinished);
                    }
                    None => {
                        return malformed("this follows the list of events, but holds no such list; split the file");
                    }
                }
                return Ok(JsonFrame::Found(0..0, line));
            }
            // So may bare arrays.
            (Framing::Array { .. }, Some(&bracket)) if bracket == if self.is_closed { b'[' } else { b']' } => {
                (self.is_closed, self.preamble) = (!self.is_closed, 1);
                return Ok(JsonFrame::Found(0..0, line));
            }
            _ => json_frames::value_len(unread),
        };
        Ok(match len.or(window.has_ended().then_some(unread.len())) {
            Some(len) if is_line => JsonFrame::Found(window.take_line(len), line),
            Some(len) => JsonFrame::Found(window.take(len), line),
            None => JsonFrame::Unfinished,
        })
    }
}

impl Records for Json {
    fn window(&mut self) -> Option<&mut ByteWindow> {
        Some(&mut self.window)
    }

    fn keep(&mut self, known: &[Text], keep: &WantedFields) {
        (self.flattener, self.names_told) = (Flattener::new(FlatRecord::new(known, keep.clone())), known.len());
    }

    fn take_block(
        &mut self,
        rows: usize,
        read: &mut dyn FnMut(&ColumnarRecords<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        let (bytes, width) = (self.window.unread(), self.names_told);
        let shape =
            (self.framing == Framing::Lines && !self.options.is_comment(bytes)).then(|| self.flattener.shape(bytes));
        let Some(shape) = shape.flatten().filter(|_| width > 0 && self.flattener.flat.names.len() == width) else {
            return Ok((0, 0));
        };
        let (mut forms, mut ends) = (vec![CellForm::Bare; width], vec![0]);
        shape.forms().for_each(|(place, form)| forms[place] = form);
        self.places.clear();
        self.places.extend(std::iter::repeat_n([0, 1], width * rows.min(BLOCK_CELLS / width)).flatten());
        for places in self.places.chunks_exact_mut(2 * width) {
            let Some(end) = shape.split(bytes, ends[ends.len() - 1], places) else { break };
            ends.push(end);
        }
        let taken = read(&ColumnarRecords::Written(&Block::of_places(
            bytes,
            &self.places[..2 * width * (ends.len() - 1)],
            &forms,
        )));
        self.window.take_lines(taken, ends[taken]);
        Ok((taken, ends[taken]))
    }

    fn next(&mut self) -> Result<NextRecord<'_>, ReadError> {
        let (taken, line) = loop {
            match self.frame()? {
                JsonFrame::Found(taken, _)
                    if taken.is_empty() || self.options.is_comment(self.window.get(taken.clone())) => {}
                JsonFrame::Found(taken, line) => break (taken, line),
                JsonFrame::Unfinished if self.window.refill()? => {}
                JsonFrame::Unfinished => return Ok(NextRecord::Starved),
                JsonFrame::End => return Ok(NextRecord::End),
            }
        };
        let raw = self.window.get(taken);
        Ok(match self.flattener.record(raw, line) {
            Ok(record) => {
                self.names_told = record.names.len();
                NextRecord::Record(record)
            }
            Err(error) => NextRecord::Bad(error.on_line(line).with_text(raw)),
        })
    }
}
