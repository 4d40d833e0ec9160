//! Files partial matches by position and by their joins, so that an event meets only those that it may change.

use std::{
    borrow::Cow,
    cell::Cell,
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use cep_automata::plan::Filing;
use cep_core::{Value, expr::Expr};
use serde::{Deserialize, Serialize, Serializer};

use super::context::Context;
use crate::state::entry::Entry;

/// A position, the hashes of the two levels of keys, and the kind and the rank of the ordered register.
type Place = [u64; 5];

/// The kind of values that have no order here, such as text, which is ordered as numbers only now and then.
const UNORDERED: u64 = 0;

/// What an [`Index`] holds. `F` is where it keeps its frame.
pub(super) trait Item<F> {
    /// Which of the filings is its own.
    fn position(&self, context: Context<'_>) -> u32;
    fn frame<'a>(&'a self, context: Context<'_>, frames: &'a F) -> Cow<'a, [Value]>;
}

/// Its owner works on the loose items, after [`wake`](Self::wake) has made those loose that an event concerns.
/// A snapshot holds a plain list, which is filed again when it is next used.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Vec<T>")]
pub(crate) struct Index<T> {
    pub loose: Vec<T>,
    /// Neither it nor a list in it is empty. Boxed, since most keys never have enough to file.
    #[expect(clippy::box_collection)]
    filed: Option<Box<BTreeMap<Place, Vec<T>>>>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Index<T> {
    fn from(loose: Vec<T>) -> Self {
        Self { loose, filed: None }
    }
}

impl<T: Serialize> Serialize for Index<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

/// The same for values that are equal under `=`, and none if one is missing. Others may share it: the join decides.
fn hash(values: impl Iterator<Item = Value>) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for value in values {
        value.kind()?;
        let may_be_time = value.as_str().is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()));
        let time = || may_be_time.then(|| value.as_time()).flatten().map(Value::Time);
        value.equal_number().or_else(time).as_ref().unwrap_or(&value).hash(&mut hasher);
    }
    Some(hasher.finish())
}

/// A value's kind, and a number that sorts as it does within that. Whole and real numbers round differently.
fn rank(value: &Value) -> (u64, i64) {
    match *value {
        Value::Int(whole) => (1, whole),
        Value::Float(real) if real.is_finite() => {
            let magnitude = real.abs().to_bits() as i64;
            (2, if real < 0.0 { -magnitude } else { magnitude })
        }
        Value::Time(time) => (3, time.as_nanos()),
        Value::Duration(span) => (4, span.as_nanos()),
        Value::Missing => (5, 0),
        _ => (UNORDERED, 0),
    }
}

/// None if a key is a list, which equals each of its items and so has no one place.
fn place(filing: &Filing, position: u32, context: Context<'_>, now: &Entry, frame: &[Value]) -> Option<Place> {
    let has_list = Cell::new(false);
    let level = |keys: &Vec<Expr>| {
        hash(keys.iter().map(|key| noting_lists(context.evaluate(key, now.event, now.start(), frame), &has_list)))
    };
    let [common, others] = filing.keys.each_ref().map(|keys| level(keys).unwrap_or_default());
    let (kind, rank) = filing.order.map_or((UNORDERED, 0), |(register, high_first)| {
        let (kind, rank) = rank(&frame[register]);
        (kind, if high_first { !rank } else { rank }.abs_diff(i64::MIN))
    });
    (!has_list.get()).then_some([position.into(), common, others, kind, rank])
}

#[inline]
fn noting_lists(value: Value, has_list: &Cell<bool>) -> Value {
    has_list.set(has_list.get() | value.is_list());
    value
}

/// The first and the last place at a position with these hashes, or with this one and any other.
fn span(position: u64, hashes: impl Iterator<Item = Option<u64>>) -> Option<(Place, Place)> {
    let (mut low, mut high) = ([0; 5], [u64::MAX; 5]);
    for (level, hash) in std::iter::once(Some(position)).chain(hashes).enumerate() {
        (low[level], high[level]) = (hash?, hash?);
    }
    Some((low, high))
}

impl<T> Index<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.loose.is_empty() && self.filed.is_none()
    }

    #[inline]
    pub fn has_filed(&self) -> bool {
        self.filed.is_some()
    }

    /// Whether to call [`wake`](Self::wake), if so few are quicker to scan.
    #[inline(always)]
    pub fn exceeds(&self, few: usize) -> bool {
        self.has_filed() | (self.loose.len() > few)
    }

    /// Leaves those items loose that an event may change, and files the rest.
    #[inline(never)]
    pub fn wake<F>(&mut self, filings: &[Filing], context: Context<'_>, now: Entry, frames: &F)
    where
        T: Item<F>,
    {
        self.file(filings, context, &now, frames);
        self.for_each_position(|index, position| {
            for lookup in filings[position as usize].accesses.iter().filter(|lookup| now.mask & lookup.bit != 0) {
                let has_list = Cell::new(false);
                let level = |own: &Vec<Expr>| {
                    hash(own.iter().map(|own| noting_lists(context.read(own, now.event, now.start()), &has_list)))
                };
                let holds = |item: &T| {
                    lookup.bound.as_ref().is_none_or(|bound| context.holds(bound, &now, &item.frame(context, frames)))
                };
                let joined = span(position, lookup.values.iter().map(level));
                index.loosen(if has_list.get() { span(position, std::iter::empty()) } else { joined }, holds);
            }
        });
    }

    /// Leaves those items loose whose one key is `value`, or without a value, those that have no key.
    pub fn wake_value<F>(&mut self, filings: &[Filing], context: Context<'_>, value: Option<&Value>, frames: &F)
    where
        T: Item<F>,
    {
        // Keys read only frames, so an event that passes no predicate will do.
        self.file(filings, context, &Entry { time: Default::default(), seq: 0, mask: 0, event: 0 }, frames);
        self.for_each_position(|index, position| {
            let filing = &filings[position as usize];
            if filing.has_joins() == value.is_some() {
                let level = |keys: &Vec<Expr>| hash(keys.iter().filter_map(|_| value.cloned())).or(Some(0));
                index.loosen(span(position, filing.keys.iter().map(level)), |_| true);
            }
        });
    }

    fn file<F>(&mut self, filings: &[Filing], context: Context<'_>, now: &Entry, frames: &F)
    where
        T: Item<F>,
    {
        let found = Cell::new(None);
        let can_sleep = |item: &mut T| {
            let position = item.position(context);
            let filing = Some(&filings[position as usize]).filter(|filing| filing.scanned_by & now.mask == 0);
            found.set(filing.and_then(|filing| place(filing, position, context, now, &item.frame(context, frames))));
            found.get().is_some()
        };
        for item in self.loose.extract_if(.., can_sleep) {
            let list = self.filed.get_or_insert_default().entry(found.get().unwrap_or_default());
            list.or_insert_with(|| Vec::with_capacity(1)).push(item);
        }
    }

    fn for_each_position(&mut self, mut work: impl FnMut(&mut Self, u64)) {
        let mut next = 0;
        while let Some((&[position, ..], _)) =
            self.filed.as_ref().and_then(|all| all.range([next, 0, 0, 0, 0]..).next())
        {
            work(self, position);
            next = position + 1;
        }
        self.filed.take_if(|filed| filed.is_empty());
    }

    /// Takes out the lists between two places: of each ordered kind, only as far as a bound holds.
    fn loosen(&mut self, span: Option<(Place, Place)>, holds: impl Fn(&T) -> bool) {
        let (Some(filed), Some((mut low, high))) = (&mut self.filed, span) else { return };
        while let Some((&place, list)) = filed.range(low..=high).next() {
            let [position, common, others, kind, _] = place;
            if kind == UNORDERED || holds(&list[0]) {
                self.loose.extend(filed.remove(&place).into_iter().flatten());
            } else {
                low = [position, common, others, kind + 1, 0];
            }
        }
    }

    /// Works on each list, which may be empty afterwards.
    #[inline]
    pub fn update_all(&mut self, mut work: impl FnMut(&mut Vec<T>)) {
        work(&mut self.loose);
        self.filed.take_if(|filed| {
            filed.retain(|_, list| {
                work(list);
                !list.is_empty()
            });
            filed.is_empty()
        });
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.loose.iter().chain(self.filed.iter().flat_map(|filed| filed.values().flatten()))
    }

    pub fn append(&mut self, mut other: Self) {
        other.update_all(|list| self.loose.append(list));
    }
}
