//! Where each partition is read from, given what a checkpoint says and what the brokers hold now.

use super::{KafkaError, Topic, watermarks::Watermarks};
use crate::position::TopicId;

impl TopicId {
    /// Why the offsets of this topic mean nothing in another, if so.
    pub(super) fn unlike(&self, other: &Self) -> Option<&'static str> {
        if self.cluster != other.cluster {
            return Some("the checkpoint is of a topic of this name on another cluster");
        }
        let is_known = ![self.topic, other.topic].contains(&[0, 0]);
        (is_known && self.topic != other.topic).then_some("the topic was deleted and made anew since it was last read")
    }
}

/// The first offset to read in each partition. A gap is an error, or a note if `auto.offset.reset` allows for it.
pub fn offsets(
    topic: &Topic,
    saved: &[i64],
    other_topic: Option<&str>,
    Watermarks { low, high, .. }: &Watermarks,
    notes: &mut Vec<String>,
) -> Result<Vec<i64>, KafkaError> {
    let reset = match topic.setting("auto.offset.reset") {
        Some("latest" | "largest" | "end") => Some((high, "end")),
        Some("earliest" | "smallest" | "beginning") => Some((low, "beginning")),
        _ => None,
    };
    let allow = |gap: &str| match reset {
        Some((offsets, place)) => Ok((offsets, format!("{gap}, so reading goes on from its {place}"))),
        None => Err(topic.error(format_args!("{gap}; to go on with what it holds, set auto.offset.reset=earliest"))),
    };
    let fewer = format!("it has {} partitions, and had {} at the checkpoint", low.len(), saved.len());
    if let Some(gap) = other_topic.or((low.len() < saved.len()).then_some(&fewer)) {
        let (offsets, note) = allow(gap)?;
        notes.push(note);
        return Ok(offsets.clone());
    }
    if saved.is_empty() {
        return Ok(reset.map_or(low, |(offsets, _)| offsets).clone());
    }
    let first = |index: usize| {
        // A partition that was added since has not been read at all.
        let (next, low, high) = (saved.get(index).copied().unwrap_or(0), low[index], high[index]);
        let gap = match next {
            // Format 1 has no offset for a partition that had given no message.
            ..0 => {
                let doubt = "the checkpoint does not say whether those came after it";
                notes.extend((low > 0).then(|| format!("partition {index} has no offsets below {low} now; {doubt}")));
                return Ok(low);
            }
            _ if next < low => format!("offsets {next} to {} of partition {index} were deleted unread", low - 1),
            _ if next > high => format!("partition {index} was read up to offset {next}, and now ends at {high}"),
            _ => return Ok(next),
        };
        let (offsets, note) = allow(&gap)?;
        notes.push(note);
        Ok(offsets[index])
    };
    (0..low.len()).map(first).collect()
}
