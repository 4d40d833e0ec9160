//! Where flattened fields are written: over the values of one event, or at the ends of a batch's columns.

use foldhash::HashMap;

use super::{
    flatten::Target,
    lists::Wanted,
    shapes::{DottedName, Shapes, TIME},
};
use crate::{Column, Event, Text, TextMap, Value};

#[inline(always)]
fn set_int(value: &mut Value, number: i64) {
    match value {
        Value::Int(old) => *old = number,
        other => set(other, Value::Int(number)),
    }
}

#[inline(never)]
fn set(old: &mut Value, new: Value) {
    *old = new;
}

/// So many short texts are kept to be cloned, which is quicker than making them again.
const INTERNED: usize = 128;

/// Overwrites the values of the event before, which mostly are of the same kinds.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub shapes: Shapes,
    pub wanted: Wanted,
    pub event: Event,
    pub time: Value,
    pub has_time: bool,
    texts: TextMap<Text>,
}

impl Row {
    pub fn new(time_name: Text) -> Self {
        let (event, time, has_time, texts) = Default::default();
        Self { shapes: Shapes::new(time_name), wanted: Wanted::default(), event, time, has_time, texts }
    }

    /// The value of a field, and the texts that it may be set to.
    #[inline(always)]
    fn place(&mut self, name: DottedName<'_>) -> (&mut Value, &mut TextMap<Text>) {
        let place = self.shapes.guess(name).unwrap_or_else(|| self.step(name.prefix, name.last));
        let value = if (place as usize) < self.event.values.len() {
            &mut self.event.values[place as usize]
        } else if place == TIME {
            self.has_time = true;
            &mut self.time
        } else {
            grow(&mut self.event.values)
        };
        (value, &mut self.texts)
    }

    #[cold]
    fn step(&mut self, prefix: &str, last: &'static str) -> u32 {
        self.shapes.step(DottedName { prefix, last }, |_, index| index)
    }
}

#[cold]
fn grow(values: &mut Vec<Value>) -> &mut Value {
    values.push_mut(Value::Missing)
}

#[inline(always)]
fn set_text(value: &mut Value, text: &str, interned: &mut TextMap<Text>) {
    match (interned.get(text), value) {
        (Some(known), Value::Text(old)) => *old = known.clone(),
        (_, value) => set_new_text(value, text, interned),
    }
}

#[inline(never)]
fn set_new_text(value: &mut Value, text: &str, interned: &mut TextMap<Text>) {
    let text = Text::from(text);
    if text.len() <= TextMap::<Text>::SHORT && interned.count() < INTERNED {
        interned.insert(&text, text.clone());
    }
    *value = Value::Text(text);
}

impl Target for Row {
    fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    #[inline(always)]
    fn int(&mut self, name: DottedName<'_>, number: i64) {
        set_int(self.place(name).0, number);
    }

    #[inline(always)]
    fn text(&mut self, name: DottedName<'_>, text: &str) {
        let (value, interned) = self.place(name);
        set_text(value, text, interned);
    }

    #[inline(always)]
    fn value(&mut self, name: DottedName<'_>, value: Value) {
        *self.place(name).0 = value;
    }
}

/// Gives each name a column, in which the events that lack it have a missing value.
#[derive(Clone, Debug)]
pub(super) struct Columns {
    pub shapes: Shapes,
    pub wanted: Wanted,
    pub time: Value,
    pub has_time: bool,
    names: Vec<Text>,
    columns: Vec<Column>,
    column_of: HashMap<Text, u32>,
    /// How many events are whole, and how many columns they have.
    rows: usize,
    width: usize,
    /// How many columns have a value of the next.
    filled: usize,
}

/// The place of a field whose name the event has had already.
const NOWHERE: u32 = TIME - 1;

impl Columns {
    pub fn new(time_name: Text) -> Self {
        let (time, has_time, names, columns, column_of, rows, width, filled) = Default::default();
        Self {
            shapes: Shapes::new(time_name),
            wanted: Wanted::default(),
            time,
            has_time,
            names,
            columns,
            column_of,
            rows,
            width,
            filled,
        }
    }

    /// Begins a batch.
    pub fn clear(&mut self) {
        self.shapes.forget_places();
        self.names.clear();
        self.columns.clear();
        self.column_of.clear();
        (self.rows, self.width, self.filled) = (0, 0, 0);
    }

    /// The column of a field, or else the time if it is that.
    #[inline(always)]
    fn place(&mut self, name: DottedName<'_>) -> Result<&mut Column, Option<&mut Value>> {
        let place = self.shapes.guess(name).unwrap_or_else(|| self.step(name.prefix, name.last));
        if let Some(column) = self.columns.get_mut(place as usize) {
            self.filled += 1;
            Ok(column)
        } else if place == TIME {
            self.has_time = true;
            Err(Some(&mut self.time))
        } else {
            Err(None)
        }
    }

    #[cold]
    fn step(&mut self, prefix: &str, last: &'static str) -> u32 {
        self.shapes.step(DottedName { prefix, last }, |name, _| {
            let column = *self.column_of.entry(name.clone()).or_insert_with(|| {
                self.names.push(name.clone());
                self.columns.push(Column::missing(self.rows));
                self.columns.len() as u32 - 1
            });
            if self.columns[column as usize].len() == self.rows { column } else { NOWHERE }
        })
    }

    /// Ends an event of a batch that is `expected` to have so many.
    #[inline(always)]
    pub fn end_row(&mut self, expected: usize) {
        if self.filled != self.columns.len() || self.width != self.columns.len() {
            self.even_out(expected);
        }
        (self.rows, self.filled) = (self.rows + 1, 0);
    }

    #[inline(never)]
    fn even_out(&mut self, expected: usize) {
        self.columns.iter_mut().filter(|column| column.len() == self.rows).for_each(Column::push_missing);
        self.columns[self.width..].iter_mut().for_each(|column| column.reserve(expected.saturating_sub(self.rows + 1)));
        self.width = self.columns.len();
    }

    /// The names and columns of the whole events.
    pub fn take(&mut self) -> (&[Text], Vec<Column>) {
        self.columns.truncate(self.width);
        self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
        (&self.names[..self.width], std::mem::take(&mut self.columns))
    }
}

impl Target for Columns {
    fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    #[inline(always)]
    fn int(&mut self, name: DottedName<'_>, number: i64) {
        match self.place(name) {
            Ok(column) => column.push_int(number),
            Err(Some(time)) => set_int(time, number),
            Err(None) => {}
        }
    }

    #[inline(always)]
    fn text(&mut self, name: DottedName<'_>, text: &str) {
        match self.place(name) {
            Ok(column) => column.push_text(text),
            Err(Some(time)) => set(time, text.into()),
            Err(None) => {}
        }
    }

    #[inline(always)]
    fn value(&mut self, name: DottedName<'_>, value: Value) {
        match self.place(name) {
            Ok(column) => column.push(value),
            Err(Some(time)) => set(time, value),
            Err(None) => {}
        }
    }
}
