//! What the first cells of a column look like.

use cep_core::{Text, TimeUnit};
use foldhash::HashMap;
use jiff::civil::Date;

use crate::cells::{self, Content, DateOrder, DecimalMark, Missing, Number, WrittenNumber, WrittenTime};

/// How many cells are kept whole, to try formats and units on.
const EXAMPLES: usize = 15;

/// A cell to quote in a message.
#[derive(Clone, Debug)]
pub struct QuotedCell {
    pub text: String,
    pub line: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Cells with a value; `NA` and its like are counted apart.
    pub filled: usize,
    pub not_available: usize,
    pub numbers: usize,
    pub floats: usize,
    pub ids: usize,
    pub bools: usize,
    pub times_of_day: usize,
    pub dates: usize,
    /// Dates that could hardly be anything else.
    pub distinct_dates: usize,
    pub dates_with_clock: usize,
    pub examples: Vec<QuotedCell>,
    /// The most characters in a number.
    pub longest_number: usize,
    /// Numbers that prove a decimal point, and a decimal comma.
    marks: [usize; 2],
    pub ambiguous_number: Option<QuotedCell>,
    /// The dates that are valid in each of [`DateOrder::ALL`]: how many, the earliest and the latest.
    orders: [Option<(usize, Date, Date)>; 3],
    has_dotted_dates: bool,
    pub written_order: Option<DateOrder>,
    pub ambiguous_date: Option<QuotedCell>,
    /// For each type of event, its numbers and its words.
    pub by_type: HashMap<Text, (usize, usize)>,
    /// How many of the cells are lists, and what their items look like.
    lists: Option<Box<(usize, Self)>>,
}

impl Evidence {
    pub fn add(&mut self, cell: Content<'_>, line: u64, event_type: Option<&str>, missing: &Missing) {
        let text = cell.text();
        if text.is_empty() || missing.spells(&text) {
            return;
        }
        if cells::is_not_available(&text) {
            self.not_available += 1;
            return;
        }
        let example = || QuotedCell { text: text.to_string(), line };
        self.filled += 1;
        if cell.is_list() {
            let (lists, items) = &mut **self.lists.get_or_insert_default();
            *lists += 1;
            cell.for_each_item(&mut |item| items.add(item, line, event_type, missing));
        }
        if self.examples.len() < EXAMPLES {
            self.examples.push(example());
        }
        let written = WrittenNumber::parse(&text);
        if let Some(written) = written {
            self.add_number(written, example);
            self.longest_number = self.longest_number.max(text.trim_end_matches(".0").len());
        }
        self.bools += usize::from(cells::truth(&text).is_some());
        let spaced = cells::spaced(text.as_ref().into());
        if written.is_none() && cells::time_of_day(spaced.as_bytes()).is_some() {
            self.times_of_day += 1;
        } else if let Some(written_time) = WrittenTime::parse(spaced.as_bytes()) {
            self.add_date(written_time, example);
        }
        if let Some(event_type) = event_type {
            let (numbers, words) = self.by_type.entry(event_type.into()).or_default();
            *if written.is_some() { numbers } else { words } += 1;
        }
    }

    /// That of the items, if all the cells are lists.
    pub fn of_values(&self) -> &Self {
        self.lists.as_deref().filter(|(lists, _)| *lists == self.filled).map_or(self, |(_, items)| items)
    }

    fn add_number(&mut self, written: WrittenNumber, example: impl FnOnce() -> QuotedCell) {
        self.numbers += 1;
        self.ids += usize::from(written.is_id || written.has_bare_exponent);
        let number = written.likeliest();
        self.floats +=
            usize::from(matches!(number, Some(Number::Float(_))) && !written.is_id && !written.has_bare_exponent);
        if let Some(mark) = written.proves().filter(|_| !written.is_id) {
            self.marks[usize::from(mark == DecimalMark::Comma)] += 1;
        } else if written.is_ambiguous() {
            self.ambiguous_number.get_or_insert_with(example);
        }
    }

    fn add_date(&mut self, written_time: WrittenTime<'_>, example: impl FnOnce() -> QuotedCell) {
        let dates = DateOrder::ALL.map(|order| written_time.date(order));
        // Eight digits are a date only in years that logs are kept in.
        let Some(date) =
            dates.iter().flatten().find(|date| written_time.is_distinct() || (1950..2100).contains(&date.year()))
        else {
            return;
        };
        self.dates += 1;
        self.distinct_dates += usize::from(written_time.is_distinct());
        self.dates_with_clock += usize::from(written_time.clock.is_some_and(|nanos| nanos > 0));
        self.written_order = self.written_order.or(written_time.order);
        if written_time.order.is_none() {
            self.has_dotted_dates |= written_time.separator == b'.';
            for (known, date) in self.orders.iter_mut().zip(dates) {
                let Some(date) = date else { continue };
                let (count, earliest, latest) = known.unwrap_or((0, date, date));
                *known = Some((count + 1, earliest.min(date), latest.max(date)));
            }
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

    /// The median size of the first numbers.
    pub fn typical(&self) -> f64 {
        let number = |cell: &QuotedCell| WrittenNumber::parse(&cell.text)?.likeliest();
        let mut sizes: Vec<f64> = self.examples.iter().filter_map(number).map(|n| n.as_f64().abs()).collect();
        sizes.sort_by(f64::total_cmp);
        sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
    }

    /// The year of its numbers as counts since 1970, if that is one that logs are kept in.
    pub fn epoch_year(&self) -> Option<i16> {
        const NANOS_IN_A_YEAR: f64 = 3.155_695_2e16;
        let size = self.is_mostly(self.numbers).then(|| self.typical())?;
        let years = size * TimeUnit::by_magnitude(size).span().as_nanos() as f64 / NANOS_IN_A_YEAR;
        (21.0..130.0).contains(&years).then(|| 1970 + years as i16)
    }

    /// The year of its first date.
    pub fn first_year(&self) -> Option<i16> {
        let written_time = WrittenTime::parse(self.examples.first()?.text.as_bytes())
            .filter(|written_time| !written_time.lacks_year())?;
        Some(written_time.date(self.orders()[0])?.year())
    }

    /// The orders in which the most dates are valid.
    pub fn orders(&self) -> Vec<DateOrder> {
        let known = DateOrder::ALL.into_iter().zip(self.orders).filter_map(|(order, dates)| Some((order, dates?)));
        let most = known.clone().map(|(_, (count, ..))| count).max();
        let best = known
            .filter(|(_, dates)| Some(dates.0) == most)
            .map(|(order, dates)| (order, dates.2.duration_since(dates.1)));
        let mut best: Vec<_> = best.collect();
        // Any day can be a two-digit year, so no row rules that out. It goes if it would turn days into years.
        if let [others @ .., (DateOrder::Ymd, span)] = &best[..]
            && others.iter().any(|(_, other)| other < span || other == span && self.has_dotted_dates)
        {
            best.pop();
        }
        let orders = best.into_iter().map(|(order, _)| order);
        orders.chain(most.is_none().then_some(self.written_order.unwrap_or(DateOrder::Ymd))).collect()
    }

    /// The order of day and month, unless it is open and matters.
    pub fn order(&self) -> Option<DateOrder> {
        let orders = self.orders();
        orders.first().copied().filter(|_| orders.len() == 1 || self.ambiguous_date.is_none())
    }

    /// Whether only a later row of a delimited file can tell what the column holds, or what `1,234` means in it.
    pub fn is_open(&self, separator: u8) -> bool {
        let is_unclear = |number: &QuotedCell| separator == b';' || number.text.contains(',');
        self.filled == 0 || self.ambiguous_number.as_ref().is_some_and(is_unclear) && self.mark().is_none()
    }

    /// Whether some types of event have only numbers here, and the others only words.
    pub fn is_split_by_type(&self) -> bool {
        self.by_type.len() > 1 && self.by_type.values().all(|&(numbers, words)| numbers == 0 || words == 0)
    }
}
