//! What the first cells of a column look like.

use cep_core::Text;
use foldhash::HashMap;

use crate::{
    cells::{self, DateOrder, DecimalMark, Missing, Number, Stamp, Written},
    formats::Form,
};

/// How many cells are kept whole, to try formats and units on.
const EXAMPLES: usize = 15;

/// A cell to quote in a message.
#[derive(Clone, Debug)]
pub struct Example {
    pub text: String,
    pub line: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Cells with a value; `NA` and its like are counted apart.
    pub filled: usize,
    pub not_available: usize,
    /// Cells whose kind the format stated.
    pub typed: usize,
    pub numbers: usize,
    pub floats: usize,
    pub ids: usize,
    pub bools: usize,
    pub times_of_day: usize,
    pub dates: usize,
    /// Dates that could hardly be anything else.
    pub distinct_dates: usize,
    pub dates_with_clock: usize,
    pub examples: Vec<Example>,
    pub first_word: Option<Example>,
    /// Numbers that prove a decimal point, and a decimal comma.
    marks: [usize; 2],
    pub ambiguous_number: Option<Example>,
    /// Dates that are valid in each of [`DateOrder::ALL`].
    orders: [usize; 3],
    pub written_order: Option<DateOrder>,
    pub ambiguous_date: Option<Example>,
    /// For each type of event, its numbers and its words.
    pub by_type: HashMap<Text, (usize, usize)>,
}

impl Evidence {
    pub fn add(&mut self, (bytes, form): (&[u8], Form), line: u64, event_type: Option<&str>, missing: &Missing) {
        let text = cells::tidy(bytes);
        if text.is_empty() || missing.spells(&text) {
            return;
        }
        self.typed += usize::from(form != Form::Bare);
        if cells::is_not_available(&text) {
            self.not_available += 1;
            return;
        }
        let example = || Example { text: text.to_string(), line };
        self.filled += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(example());
        }
        let written = Written::parse(&text);
        match written {
            Some(written) => self.add_number(written, example),
            None => _ = self.first_word.get_or_insert_with(example),
        }
        self.bools += usize::from(cells::truth(&text).is_some());
        let spaced = text.replace(['\u{a0}', '\u{202f}'], " ");
        self.times_of_day += usize::from(written.is_none() && cells::time_of_day(spaced.as_bytes()).is_some());
        if let Some(stamp) = Stamp::parse(spaced.as_bytes()) {
            self.add_date(stamp, example);
        }
        if let Some(event_type) = event_type {
            let (numbers, words) = self.by_type.entry(event_type.into()).or_default();
            *if written.is_some() { numbers } else { words } += 1;
        }
    }

    fn add_number(&mut self, written: Written, example: impl FnOnce() -> Example) {
        self.numbers += 1;
        self.ids += usize::from(written.is_id);
        let number = written.likeliest();
        self.floats += usize::from(matches!(number, Some(Number::Float(_))));
        if let Some(mark) = written.proves().filter(|_| !written.is_id) {
            self.marks[usize::from(mark == DecimalMark::Comma)] += 1;
        } else if written.is_ambiguous() {
            self.ambiguous_number.get_or_insert_with(example);
        }
    }

    fn add_date(&mut self, stamp: Stamp, example: impl FnOnce() -> Example) {
        let dates = DateOrder::ALL.map(|order| stamp.date(order));
        // Eight digits are a date only in years that logs are kept in.
        let Some(date) = dates.iter().flatten().find(|date| stamp.is_distinct() || (1950..2100).contains(&date.year()))
        else {
            return;
        };
        self.dates += 1;
        self.distinct_dates += usize::from(stamp.is_distinct());
        self.dates_with_clock += usize::from(stamp.clock.is_some_and(|nanos| nanos > 0));
        self.written_order = self.written_order.or(stamp.order);
        if stamp.order.is_none() {
            self.orders.iter_mut().zip(dates).for_each(|(count, date)| *count += usize::from(date.is_some()));
        }
        if dates.iter().flatten().any(|other| other != date) {
            self.ambiguous_date.get_or_insert_with(example);
        }
    }

    /// Whether more than half of the values are counted in `part`.
    pub fn is_mostly(&self, part: usize) -> bool {
        part * 2 > self.filled
    }

    /// The decimal mark that most numbers prove.
    pub fn mark(&self) -> Option<DecimalMark> {
        let [points, commas] = self.marks;
        (points + commas > 0).then_some(if commas > points { DecimalMark::Comma } else { DecimalMark::Point })
    }

    /// The orders in which the most dates are valid.
    pub fn orders(&self) -> Vec<DateOrder> {
        let most = self.orders.into_iter().max().unwrap_or(0);
        if most == 0 {
            return vec![self.written_order.unwrap_or(DateOrder::Ymd)];
        }
        DateOrder::ALL
            .into_iter()
            .zip(self.orders)
            .filter(|&(_, count)| count == most)
            .map(|(order, _)| order)
            .collect()
    }

    /// The order of day and month, unless it is open and matters.
    pub fn order(&self) -> Option<DateOrder> {
        let orders = self.orders();
        orders.first().copied().filter(|_| orders.len() == 1 || self.ambiguous_date.is_none())
    }

    /// Whether only a later row can tell what `NA` or `1,234` means here.
    pub fn is_open(&self) -> bool {
        let is_comma_open = self.ambiguous_number.as_ref().is_some_and(|number| number.text.contains(','));
        self.filled == 0 && self.not_available > 0 && self.typed == 0 || is_comma_open && self.mark().is_none()
    }

    /// Whether some types of event have only numbers here, and the others only words.
    pub fn is_split_by_type(&self) -> bool {
        self.by_type.len() > 1 && self.by_type.values().all(|&(numbers, words)| numbers == 0 || words == 0)
    }
}
