//! Splits one JSON object into cells, with dotted names for nested fields.
//!
//! `serde_json` is the twin in the tests, and words the errors. It is not used here because most objects have the keys
//! of the one before, so that comparing a key with a guess replaces looking it up.

use cep_core::Text;
use foldhash::HashMap;
use serde::de::IgnoredAny;

use super::{CellSpan, Record, flat::FlatRecord, json_lists::gather, json_shape::LineShape};
use crate::{
    ErrorKind, ReadError,
    cells::{self, CellForm},
    json_tokens::{literal, skip_space, string},
    limits,
};

/// Stands for every member that nothing is wanted of.
const IGNORED: usize = 0;
const ROOT: usize = 1;

pub struct Flattener {
    pub flat: FlatRecord,
    /// Where each value of the last object is, and its field, if that is being noted.
    values: Option<Vec<(usize, usize, Option<usize>)>>,
    members: Vec<JsonMember>,
    /// Why the object was refused, if not for its syntax.
    failure: Option<ReadError>,
}

/// A key at some place in the objects so far.
#[derive(Default)]
struct JsonMember {
    /// As it is written, with its quotes.
    key: Vec<u8>,
    path: Text,
    place: Option<usize>,
    wants_members: bool,
    wants_items: bool,
    /// Once it has held an array: each name that is wanted of the items, with the place of its list.
    gathered: Option<Vec<(Text, usize)>>,
    children: HashMap<Vec<u8>, usize>,
    /// The members that last came first inside it, and after it.
    first: usize,
    next: usize,
}

impl Flattener {
    pub fn new(flat: FlatRecord) -> Self {
        Self { flat, values: None, members: Vec::new(), failure: None }
    }

    #[inline]
    pub fn record<'a>(&'a mut self, json: &'a [u8], line: u64) -> Result<Record<'a>, ReadError> {
        // Keys that never repeat must not pile up.
        if !(1..2 * limits::COLUMNS).contains(&self.members.len()) {
            self.members = vec![JsonMember::default(), JsonMember { wants_members: true, ..JsonMember::default() }];
        }
        self.flat.clear();
        let end = json.starts_with(b"{").then(|| self.object(json, 0, ROOT, 1)).flatten();
        if end.is_some_and(|end| json[end..].iter().all(|byte| b", \t".contains(byte))) {
            return Ok(self.flat.record(json, line));
        }
        Err(self.failure.take().unwrap_or_else(|| not_json(json)))
    }

    /// The shape of the first line of some bytes.
    pub fn shape(&mut self, bytes: &[u8]) -> Option<LineShape> {
        let len = memchr::memchr(b'\n', bytes)?;
        let json = bytes[..len].strip_suffix(b"\r").unwrap_or(&bytes[..len]);
        self.values = Some(Vec::new());
        let is_plain =
            !json.contains(&b'\r') && self.record(json, 0).is_ok_and(|record| record.data.len() == json.len());
        let values = self.values.take().filter(|values| is_plain && values.is_sorted())?;
        LineShape::of(&bytes[..=len], &values)
    }

    /// This and its like return the offset after the value that starts `at`.
    fn object(&mut self, json: &[u8], at: usize, parent: usize, depth: usize) -> Option<usize> {
        let (mut at, mut before) = (skip_space(json, at + 1), None);
        let mut guess = self.members[parent].first;
        if json.get(at) == Some(&b'}') {
            return Some(at + 1);
        }
        loop {
            let key = &self.members[guess].key;
            let is_guessed = guess != IGNORED && json.get(at..at + key.len()).is_some_and(|it| it.iter().eq(key));
            let (member, end) =
                if is_guessed { (guess, at + key.len()) } else { self.look_up(json, at, parent, before)? };
            at = skip_space(json, end);
            (json.get(at) == Some(&b':')).then_some(())?;
            at = skip_space(json, self.value(json, skip_space(json, at + 1), member, depth)?);
            match json.get(at)? {
                b',' => (at, before, guess) = (skip_space(json, at + 1), Some(member), self.members[member].next),
                b'}' => return Some(at + 1),
                _ => return None,
            }
        }
    }

    /// The member whose key starts `at`, which becomes the guess for the next object, and the end of the key.
    fn look_up(&mut self, json: &[u8], at: usize, parent: usize, before: Option<usize>) -> Option<(usize, usize)> {
        let (end, _) = string(json, at).filter(|_| json[at] == b'"')?;
        if !self.members[parent].wants_members {
            return Some((IGNORED, end));
        }
        let member = self.child(parent, &json[at..end])?;
        match before {
            Some(before) => self.members[before].next = member,
            None => self.members[parent].first = member,
        }
        Some((member, end))
    }

    fn child(&mut self, parent: usize, key: &[u8]) -> Option<usize> {
        if let Some(&member) = self.members[parent].children.get(key) {
            return Some(member);
        }
        let name = crate::text::decode(self.unescaped(key)?.as_bytes()).into_owned();
        let path = if parent == ROOT { name } else { format!("{}.{name}", self.members[parent].path) };
        let place = self.flat.place(&path).map_err(|error| self.failure = Some(error)).ok()?;
        let wants_items = self.flat.keep.reaches_into(&path);
        let wants_members = wants_items || self.flat.keep.all;
        let member = self.members.len();
        self.members[parent].children.insert(key.to_vec(), member);
        let (key, path) = (key.to_vec(), path.into());
        self.members.push(JsonMember { key, path, place, wants_members, wants_items, ..JsonMember::default() });
        Some(member)
    }

    #[inline(always)]
    fn value(&mut self, json: &[u8], at: usize, member: usize, depth: usize) -> Option<usize> {
        let place = self.members[member].place;
        let (end, cell) = match json.get(at)? {
            b'"' => match (string(json, at)?, place) {
                ((end, true), Some(place)) => return self.put_escaped(json, at..end, place),
                ((end, _), _) => (end, CellSpan::new(at + 1, end - 1, CellForm::Text)),
            },
            b'{' | b'[' if depth >= limits::NESTING => {
                self.failure = Some(ReadError::too_deep());
                return None;
            }
            b'{' => return self.object(json, at, member, depth + 1),
            b'[' => self.array(json, at, member, depth + 1).map(|end| (end, CellSpan::new(at, end, CellForm::List)))?,
            b'n' => json[at..].starts_with(b"null").then(|| (at + 4, CellSpan::default()))?,
            _ => literal(json, at).map(|end| (end, CellSpan::new(at, end, CellForm::Literal)))?,
        };
        place.into_iter().for_each(|place| self.flat.set(place, cell));
        self.values.iter_mut().for_each(|values| values.push((at, end, place)));
        Some(end)
    }

    /// An array is a list, and so is each field that is asked for of its objects.
    #[inline(never)]
    fn array(&mut self, json: &[u8], at: usize, parent: usize, depth: usize) -> Option<usize> {
        let (end, Self { flat, members, failure, .. }) = (self.items(json, at, parent, depth)?, self);
        let JsonMember { path, wants_items: true, gathered, .. } = &mut members[parent] else { return Some(end) };
        if gathered.is_none() {
            *gathered = Some(flat.places_inside(path).map_err(|error| *failure = Some(error)).ok()?);
        }
        for (name, place) in gathered.iter().flatten() {
            flat.append_beside(json, *place, &gather(&json[at..end], name), CellForm::List);
        }
        Some(end)
    }

    /// Its items are fields too, where one is asked for by its index.
    fn items(&mut self, json: &[u8], at: usize, parent: usize, depth: usize) -> Option<usize> {
        let mut at = skip_space(json, at + 1);
        if json.get(at) == Some(&b']') {
            return Some(at + 1);
        }
        for index in 0.. {
            let is_wanted = self.members[parent].wants_items && index < limits::COLUMNS;
            let item = if is_wanted { self.child(parent, format!("\"{index}\"").as_bytes())? } else { IGNORED };
            let end = self.value(json, at, item, depth)?;
            if let (b'{', Some(place)) = (json[at], self.members[item].place) {
                self.flat.set(place, CellSpan::new(at, end, CellForm::Text));
            }
            at = skip_space(json, end);
            match json.get(at)? {
                b',' => at = skip_space(json, at + 1),
                _ => break,
            }
        }
        (json[at] == b']').then_some(at + 1)
    }

    #[inline(never)]
    fn put_escaped(&mut self, json: &[u8], string: std::ops::Range<usize>, place: usize) -> Option<usize> {
        let text = self.unescaped(&json[string.clone()])?;
        self.flat.append_beside(json, place, text.as_bytes(), CellForm::Text);
        Some(string.end)
    }

    fn unescaped(&mut self, string: &[u8]) -> Option<String> {
        let text = cells::check_encoding(string, false).and_then(|()| {
            serde_json::from_slice(string).map_err(|error| format!("a string is not valid JSON: {error}"))
        });
        text.map_err(|reason| self.failure = Some(ReadError::new(ErrorKind::BadRow, reason))).ok()
    }
}

#[cold]
fn not_json(json: &[u8]) -> ReadError {
    let cause = serde_json::from_slice::<HashMap<String, IgnoredAny>>(json).err().map(|error| error.to_string());
    // Its line numbers count from the start of the object, not of the file.
    let cause =
        cause.unwrap_or_default().replace(" at line 1 column", " at character").replace(" at line", " at its line");
    ReadError::new(ErrorKind::BadRow, format_args!("this is not a JSON object: {cause}"))
}
