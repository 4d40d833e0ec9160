//! Sets of IP networks, in which an address is found in a step or two however many there are.

use std::{net::IpAddr, str::FromStr};

use crate::Value;

/// The addresses from one to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Network {
    V4(u32, u32),
    V6(u128, u128),
}

impl FromStr for Network {
    type Err = String;

    /// An address, perhaps with the length of its prefix. Host bits are ignored.
    fn from_str(text: &str) -> Result<Self, String> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, bits)| (address, Some(bits)));
        let address: IpAddr = address.parse().map_err(|_| "write one as \"10.0.0.0/8\" or \"2001:db8::/32\"")?;
        let address = if prefix.is_none() { address.to_canonical() } else { address };
        let width = if address.is_ipv4() { u32::BITS } else { u128::BITS };
        let bits = prefix.map_or(Some(width), |bits| bits.parse().ok().filter(|_| !bits.starts_with('+')));
        let bits = bits.filter(|&bits| bits <= width).ok_or_else(|| format!("its prefix must be from 0 to {width}"))?;
        Ok(match address {
            IpAddr::V4(address) => {
                let host = u32::MAX.unbounded_shr(bits);
                Self::V4(address.to_bits() & !host, address.to_bits() | host)
            }
            IpAddr::V6(address) => {
                let host = u128::MAX.unbounded_shr(bits);
                Self::V6(address.to_bits() & !host, address.to_bits() | host)
            }
        })
    }
}

impl Network {
    /// Text that each of its addresses holds, unless that is written with colons.
    pub fn leading_octets(&self) -> String {
        let Self::V4(first, last) = self else { return ":".to_owned() };
        let shared = first.to_be_bytes().into_iter().zip(last.to_be_bytes()).take(3).take_while(|(a, b)| a == b);
        shared.map(|(octet, _)| format!("{octet}.")).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Networks {
    v4: Ranges<u32>,
    v6: Ranges<u128>,
}

impl Networks {
    pub fn new(mut networks: Vec<Network>) -> Self {
        networks.sort_unstable();
        let v4 = networks.iter().filter_map(|it| if let Network::V4(a, b) = *it { Some((a, b)) } else { None });
        let v6 = networks.iter().filter_map(|it| if let Network::V6(a, b) = *it { Some((a, b)) } else { None });
        Self { v4: Ranges::new(v4), v6: Ranges::new(v6) }
    }

    /// Whether a value is an address in one of them; none if it is missing.
    pub fn hold(&self, value: &Value) -> Option<bool> {
        value.kind()?;
        Some(match value.as_str().and_then(|text| text.parse().ok()).as_ref().map(IpAddr::to_canonical) {
            Some(IpAddr::V4(address)) => self.v4.hold(address.to_bits()),
            Some(IpAddr::V6(address)) => self.v6.hold(address.to_bits()),
            None => false,
        })
    }
}

/// Disjoint ranges in order, with a directory by the leading bits of an address.
#[derive(Debug)]
struct Ranges<A> {
    ranges: Vec<(A, A)>,
    lowest: u128,
    shift: u32,
    /// For each stretch of `1 << shift` addresses from the lowest, and one more: how many ranges start before it.
    directory: Vec<u32>,
}

impl<A: Copy + Ord + Into<u128>> Ranges<A> {
    fn new(sorted: impl Iterator<Item = (A, A)>) -> Self {
        let mut ranges: Vec<(A, A)> = Vec::new();
        for (first, last) in sorted {
            match ranges.last_mut() {
                Some((_, end)) if first <= *end => *end = last.max(*end),
                _ => ranges.push((first, last)),
            }
        }
        let [lowest, highest] = [ranges.first(), ranges.last()].map(|range| range.map_or(0, |it| it.0.into()));
        let shift = (highest - lowest).checked_ilog2().unwrap_or(0).saturating_sub((ranges.len() / 4).max(1).ilog2());
        let mut directory = Vec::new();
        for (before, (first, _)) in (0..).zip(&ranges) {
            directory.resize((((*first).into() - lowest) >> shift) as usize + 1, before);
        }
        directory.push(ranges.len() as u32);
        Self { ranges, lowest, shift, directory }
    }

    #[inline]
    fn hold(&self, address: A) -> bool {
        let Some(offset) = address.into().checked_sub(self.lowest) else { return false };
        let stretch = (offset >> self.shift).min(self.directory.len() as u128 - 1) as usize;
        let start = self.directory[stretch] as usize;
        let end = self.directory.get(stretch + 1).map_or(start, |&end| end as usize);
        let begun = start + self.ranges[start..end].partition_point(|(first, _)| *first <= address);
        self.ranges[..begun].last().is_some_and(|(_, last)| address <= *last)
    }
}

#[test]
fn the_directory_finds_what_a_scan_does() {
    for count in [0, 1, 2, 9, 60] {
        let mut ranges: Vec<(u32, u32)> = (1..=count).map(|n| (n * n * 37 % 900, n * n * 37 % 900 + n % 7)).collect();
        ranges.sort_unstable();
        let set = Ranges::new(ranges.iter().copied());
        for address in (0..1000).chain([u32::MAX]) {
            assert_eq!(set.hold(address), ranges.iter().any(|&(first, last)| (first..=last).contains(&address)));
        }
    }
}
