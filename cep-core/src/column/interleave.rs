//! Makes one column of values picked from several.

use std::{hint::black_box, ops::Range};

use super::{Column, ColumnView, Dictionary, Storage};
use crate::{Value, prefetch::CACHE_LINE};

/// Pairs of one of several sources and an index in it.
pub(crate) trait Picks: ExactSizeIterator<Item = (usize, usize)> + Clone {}

impl<I: ExactSizeIterator<Item = (usize, usize)> + Clone> Picks for I {}

/// Tables of new codes pay unless the sources have more than so many texts for each value picked.
const MOST_TEXTS_PER_PICK: usize = 8;

/// What `typed` makes of each source, if it takes them all.
fn all<'a, T>(sources: &[Option<&'a Column>], typed: impl Fn(ColumnView<'a>) -> Option<T>) -> Option<Vec<T>> {
    sources.iter().map(|&source| typed(source?.view())).collect()
}

fn gather<T: Copy>(sources: &[&[T]], picks: impl Picks) -> Vec<T> {
    picks.map(|(source, index)| sources[source][index]).collect()
}

/// Real loads, since prefetches in such numbers gain less.
fn touch<T: Copy>(values: &[T]) {
    values.iter().step_by(CACHE_LINE / size_of::<T>()).for_each(|&value| _ = black_box(value));
}

impl Column {
    /// Brings a range into the cache. Picks that often step back keep the processor from loading ahead by itself.
    pub(crate) fn load(&self, range: Range<usize>) {
        match self.view() {
            ColumnView::Ints(values) => touch(&values[range]),
            ColumnView::Floats(values) => touch(&values[range]),
            ColumnView::Texts { codes, .. } => touch(&codes[range]),
            ColumnView::Other => {}
        }
    }

    /// The values picked, in order. Those from a source that is none are missing.
    pub(crate) fn interleave(sources: &[Option<&Self>], picks: impl Picks) -> Self {
        if let Some(ints) = all(sources, |view| if let ColumnView::Ints(all) = view { Some(all) } else { None }) {
            return gather(&ints, picks).into();
        }
        if let Some(reals) = all(sources, |view| if let ColumnView::Floats(all) = view { Some(all) } else { None }) {
            return gather(&reals, picks).into();
        }
        let dictionaries = all(sources, |view| match view {
            ColumnView::Texts { codes, texts } => Some((codes, texts)),
            _ => None,
        });
        if let Some(sources) = dictionaries
            && sources.iter().map(|(_, texts)| texts.len()).sum::<usize>() <= MOST_TEXTS_PER_PICK * picks.len()
        {
            let mut dictionary = Dictionary::default();
            let mut tables: Vec<_> =
                sources.into_iter().map(|(codes, texts)| (codes, texts, vec![u32::MAX; texts.len()])).collect();
            let recode = |(source, index): (usize, usize)| {
                let (codes, texts, new_codes) = &mut tables[source];
                let code = codes[index] as usize;
                let Some(new_code) = new_codes.get_mut(code) else { return u32::MAX };
                if *new_code == u32::MAX {
                    *new_code = dictionary.code(&texts[code], || texts[code].clone());
                }
                *new_code
            };
            let codes = picks.map(recode).collect();
            return Self(Storage::Texts(Dictionary { codes, ..dictionary }));
        }
        let value = |(source, index): (usize, usize)| sources[source].map_or(Value::Missing, |it| it.get(index));
        picks.map(value).collect()
    }
}
