//! Gathers the named values of one JSON object or XES event into a record.

use cep_core::Text;
use foldhash::HashMap;

use super::{Cell, Form, Record};
use crate::{ReadError, limits, names::Keep};

pub struct Flat {
    pub keep: Keep,
    names: Vec<Text>,
    /// Holds `None` for a name that is not wanted.
    places: HashMap<Text, Option<usize>>,
    cells: Vec<Cell>,
    data: Vec<u8>,
}

impl Flat {
    pub fn new(known: &[Text], keep: Keep) -> Self {
        let places = known.iter().cloned().zip((0..).map(Some)).collect();
        Self { keep, names: known.to_vec(), places, cells: Vec::new(), data: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.data.clear();
    }

    pub fn put(&mut self, name: &str, value: &str, form: Form) -> Result<(), ReadError> {
        let Some(place) = self.places.get(name).copied().map_or_else(|| self.admit(name), Ok)? else { return Ok(()) };
        if self.data.len() + value.len() > limits::RECORD_BYTES {
            return Err(ReadError::too_long("the record"));
        }
        if self.cells.len() <= place {
            self.cells.resize(place + 1, Cell::default());
        }
        self.cells[place] = Cell::new(self.data.len(), self.data.len() + value.len(), form);
        self.data.extend_from_slice(value.as_bytes());
        Ok(())
    }

    fn admit(&mut self, name: &str) -> Result<Option<usize>, ReadError> {
        let place = self.keep.admits(name).then_some(self.names.len());
        if place.is_some_and(|place| place >= limits::COLUMNS) {
            return Err(ReadError::too_wide());
        }
        self.names.extend(place.map(|_| name.into()));
        if place.is_some() || self.places.len() < limits::COLUMNS {
            self.places.insert(name.into(), place);
        }
        Ok(place)
    }

    pub fn record<'a>(&'a self, raw: &'a [u8], line: u64) -> Record<'a> {
        Record { names: &self.names, cells: &self.cells, data: &self.data, raw, line }
    }
}
