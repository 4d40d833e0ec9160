//! Gathers the named values of one JSON object or XES event into a record.

use cep_core::Text;
use foldhash::HashMap;

use super::{CellSpan, Record};
use crate::{ReadError, cells::CellForm, limits, names::WantedFields};

pub struct FlatRecord {
    pub keep: WantedFields,
    pub names: Vec<Text>,
    /// Holds `None` for a name that is not wanted.
    places: HashMap<Text, Option<usize>>,
    cells: Vec<CellSpan>,
    /// What the cells are places in. While it is empty, they are places in the record as it was written.
    pub data: Vec<u8>,
}

impl FlatRecord {
    pub fn new(known: &[Text], keep: WantedFields) -> Self {
        let places = known.iter().enumerate().map(|(place, name)| (name.clone(), keep.admits(name).then_some(place)));
        Self { places: places.collect(), keep, names: known.to_vec(), cells: Vec::new(), data: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.data.clear();
    }

    /// The place of a field, if it is wanted.
    pub fn place(&mut self, name: &str) -> Result<Option<usize>, ReadError> {
        self.places.get(name).copied().map_or_else(|| self.admit(name), Ok)
    }

    /// The places of the fields that are wanted of the objects in a list, each with its name there.
    pub fn places_inside(&mut self, list: &str) -> Result<Vec<(Text, usize)>, ReadError> {
        let names: Vec<Text> = self.keep.inside(list).map(Text::from).collect();
        let place = |name: Text| Ok(self.place(&format!("{list}.{name}"))?.map(|place| (name, place)));
        names.into_iter().map(place).filter_map(Result::transpose).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.places.get(name).and_then(|&place| self.cells.get(place?)).is_some_and(|cell| cell.form != CellForm::Bare)
    }

    #[inline]
    pub fn set(&mut self, place: usize, cell: CellSpan) {
        while self.cells.len() <= place {
            self.cells.push(CellSpan::default());
        }
        self.cells[place] = cell;
    }

    pub fn put(&mut self, name: &str, value: &str, form: CellForm) -> Result<(), ReadError> {
        if self.data.len() + value.len() > limits::RECORD_BYTES {
            return Err(ReadError::too_long("the record"));
        }
        self.place(name)?.into_iter().for_each(|place| self.append(place, value.as_bytes(), form));
        Ok(())
    }

    /// Adds a cell that is not in the `raw` record as it stands, though the others are.
    pub fn append_beside(&mut self, raw: &[u8], place: usize, value: &[u8], form: CellForm) {
        if self.data.is_empty() {
            self.data.extend_from_slice(raw);
        }
        self.append(place, value, form);
    }

    fn append(&mut self, place: usize, value: &[u8], form: CellForm) {
        self.set(place, CellSpan::new(self.data.len(), self.data.len() + value.len(), form));
        self.data.extend_from_slice(value);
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

    #[inline]
    pub fn record<'a>(&'a self, raw: &'a [u8], line: u64) -> Record<'a> {
        let data = if self.data.is_empty() { raw } else { &self.data };
        Record { names: &self.names, cells: &self.cells, data, raw, line, ..Record::default() }
    }
}
