//! Follows a path through the growth and the rotation of its files.
//!
//! At a rotation, whether by renaming or by copying and truncating, the file is left at once. The rotated files that
//! were written since are then read in order, and their marks pass over the rows that have been taken.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::SystemTime,
};

use cep_core::{Batch, Time};
use same_file::Handle;

use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::InputOrigin,
    journal::Journal,
    order::{InputPart, SortedInput},
    rows::Scan,
    survey::ReadPlan,
};

/// Files that grow side by side each get so many row numbers.
const ROWS_APART: u64 = 10_000_000_000;

struct Found {
    path: PathBuf,
    file: Arc<File>,
    handle: Handle,
    modified: SystemTime,
}

impl Found {
    fn at(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let (handle, modified) = (Handle::from_file(file.try_clone()?)?, file.metadata()?.modified()?);
        Ok(Self { path: path.to_owned(), file: file.into(), handle, modified })
    }
}

pub struct Follower {
    /// What the position knows the path by.
    key: String,
    /// The other paths that are followed, none of which is a rotation of this one.
    others: Vec<PathBuf>,
    options: Arc<ReadOptions>,
    current: Found,
    is_truncated: Arc<AtomicBool>,
    /// How long it was when it last had no row to judge by.
    surveyed: Option<u64>,
    /// The rotated files that are left to read, and then the current one once it has a row.
    pub parts: VecDeque<InputPart>,
    is_idle: bool,
}

/// Whether a name is that of a rotated `app.log`, such as `app.log.1`, `app.log-20260302.gz` or `app-2026-03-02.log`.
fn is_rotation(name: &str, of: &str) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let (stem, extension) = of.rfind('.').map_or((of, ""), |dot| of.split_at(dot));
    let mut stamps = [name.strip_prefix(of), name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension))];
    stamps.iter_mut().flatten().any(|stamp| {
        stamp.starts_with(['.', '-', '_'])
            && stamp.contains(|c: char| c.is_ascii_digit())
            && stamp.chars().all(|c| c.is_ascii_digit() || ".-_:TZ".contains(c))
    })
}

impl Follower {
    pub fn new(
        path: &Path,
        all: &[PathBuf],
        options: &Arc<ReadOptions>,
        journal: &mut Journal,
    ) -> Result<Self, ReadError> {
        if path == Path::new("-") || !path.metadata()?.is_file() {
            return Err(ReadError::new(ErrorKind::Options, "only a file can be followed; a pipe needs no --follow"));
        }
        let others = all.iter().filter(|other| *other != path).map(std::path::absolute).collect::<Result<_, _>>()?;
        let mut follower = Self {
            key: std::path::absolute(path)?.display().to_string(),
            others,
            options: Arc::clone(options),
            current: Found::at(path)?,
            is_truncated: Arc::default(),
            surveyed: None,
            parts: VecDeque::new(),
            is_idle: false,
        };
        follower.start_over(options, journal)?;
        follower.survey(journal)?;
        Ok(follower)
    }

    /// The rotated files that were written since a time, oldest first.
    fn rotations(&self, since: SystemTime) -> io::Result<Vec<Found>> {
        let path = Path::new(&self.key);
        let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if is_rotation(&entry.file_name().to_string_lossy(), &name) && !self.others.contains(&entry.path()) {
                found.extend(Found::at(&entry.path()).ok().filter(|found| found.modified >= since));
            }
        }
        found.sort_by(|a, b| (a.modified, &b.path).cmp(&(b.modified, &a.path)));
        Ok(found)
    }

    /// Leaves what it is reading, and goes on from the position with the files that are there now.
    pub fn start_over(&mut self, options: &Arc<ReadOptions>, journal: &mut Journal) -> Result<(), ReadError> {
        while !self.parts.is_empty() {
            self.leave(journal);
        }
        (self.options, self.is_truncated, self.surveyed) = (Arc::clone(options), Arc::default(), None);
        let followed = &mut journal.position.unfinished.followed;
        let Some(&since) = followed.get(&self.key) else {
            followed.insert(self.key.clone(), self.current.modified);
            return Ok(());
        };
        // Names may shift while they are listed.
        let (newest, mut rotated) = loop {
            let (newest, first) = (Found::at(&self.current.path).ok(), self.rotations(since)?);
            let (second, again) = (self.rotations(since)?, Handle::from_path(&self.current.path).ok());
            let is_steady = first.iter().map(|it| &it.handle).eq(second.iter().map(|it| &it.handle));
            if is_steady && newest.as_ref().map(|it| &it.handle) == again.as_ref() {
                break (newest, first);
            }
        };
        if let Some(old) = newest.map(|newest| std::mem::replace(&mut self.current, newest))
            && rotated.iter().all(|found| found.handle != old.handle)
        {
            // It has been deleted, packed or moved away.
            rotated.insert(0, old);
        }
        rotated.retain(|found| found.handle != self.current.handle);
        let mut unread = Vec::new();
        for found in rotated {
            let mut origin = InputOrigin::rotated(&found.path, &found.file, options.decoder()?);
            // One that is being packed is also there unpacked.
            let Ok(plan) = ReadPlan::of(&mut origin, options, &mut Vec::new()) else { continue };
            let scan = Scan::of(&plan, origin.preview()?, false)?;
            if scan.rows > 0 && (plan.time.is_none() || journal.position.floor.is_none_or(|floor| scan.latest >= floor))
            {
                unread.push((origin, plan, scan));
            }
        }
        // The times of writing are too coarse to tell a copy from the file that followed it.
        unread.sort_by_key(|(.., scan)| scan.earliest);
        unread.into_iter().try_for_each(|(origin, plan, scan)| self.add(origin, plan, Some(scan), journal))
    }

    fn add(
        &mut self,
        origin: InputOrigin,
        plan: ReadPlan,
        scan: Option<Scan>,
        journal: &mut Journal,
    ) -> Result<(), ReadError> {
        // A file and its copy have one mark.
        journal.claimed.retain(|&mark| self.parts.iter().all(|part| part.mark != mark));
        let part = InputPart::new(origin, plan, scan, 1, journal)?;
        if !self.others.is_empty() {
            journal.position.marks[part.mark].rows = ROWS_APART;
        }
        journal.position.unfinished.reading.push(part.mark);
        self.parts.push_back(part);
        Ok(())
    }

    fn leave(&mut self, journal: &mut Journal) {
        let Some(part) = self.parts.pop_front() else { return };
        let reading = &mut journal.position.unfinished.reading;
        reading.iter().position(|&mark| mark == part.mark).into_iter().for_each(|place| _ = reading.remove(place));
        journal.claimed.retain(|&mark| mark != part.mark);
    }

    /// Adds the current file to the parts, if it has a row by now.
    fn survey(&mut self, journal: &mut Journal) -> Result<(), ReadError> {
        let Found { path, file, .. } = &self.current;
        let len = file.metadata()?.len();
        if self.surveyed.replace(len) == Some(len) {
            return Ok(());
        }
        let (mut origin, mut notes) =
            (InputOrigin::followed(path, file, &self.is_truncated, self.options.decoder()?)?, Vec::new());
        match ReadPlan::of(&mut origin, &self.options, &mut notes) {
            Ok(plan) if plan.checksums.is_empty() => Ok(()),
            Ok(plan) => {
                journal.note(&origin.name, notes);
                self.add(origin, plan, None, journal)
            }
            Err(error) if error.kind() == ErrorKind::Malformed && len < 1 << 12 => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A writer may go on with the old file until it has opened the new one.
    fn has_rotated(&self) -> bool {
        let is_other =
            |new: Found| new.handle != self.current.handle && new.file.metadata().is_ok_and(|it| it.len() > 0);
        self.is_truncated.load(Relaxed) || Found::at(&self.current.path).is_ok_and(is_other)
    }

    fn advance(&mut self, journal: &mut Journal) -> Result<Batch, ReadError> {
        loop {
            if self.parts.is_empty() {
                self.survey(journal)?;
            }
            match self.parts.front_mut() {
                Some(rotated) if !rotated.origin.is_live() => match rotated.next(journal) {
                    Ok(Some(batch)) => return Ok(batch),
                    // A copy lacks the rows that were written after it was made, and before the file was truncated.
                    Err(error) if error.kind() != ErrorKind::Malformed => return Err(error),
                    _ => {
                        self.leave(journal);
                        continue;
                    }
                },
                Some(current) => {
                    journal.position.unfinished.followed.insert(self.key.clone(), self.current.modified);
                    let batch = current.next(journal)?.unwrap_or_default();
                    if !batch.is_empty() || !current.is_starved() {
                        return Ok(batch);
                    }
                }
                None => {}
            }
            if !self.has_rotated() {
                self.is_idle = true;
                return Ok(Batch::default());
            }
            self.start_over(&Arc::clone(&self.options), journal)?;
        }
    }
}

impl SortedInput for Follower {
    fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        self.is_idle = false;
        let name = self.current.path.display().to_string();
        self.advance(journal)
            .map(Some)
            .map_err(|error| if error.input().is_empty() { error.in_input(&name) } else { error })
    }

    fn is_idle(&self) -> bool {
        self.is_idle
    }

    fn yielded(&mut self, time: Time, row: u64, journal: &mut Journal) {
        self.parts.front_mut().into_iter().for_each(|part| part.yielded(time, row, journal));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbered_and_dated_names_are_rotations() {
        for name in ["app.log.1", "app.log.12.gz", "app.log-20260302", "app-2026-03-02T10-00-00.log.gz", "app.1.log"] {
            assert!(is_rotation(name, "app.log"), "{name}");
        }
        for name in ["app.log", "app.log.gz", "app.log.matches", "app-errors.log", "app2.log", "app.log.bak1"] {
            assert!(!is_rotation(name, "app.log"), "{name}");
        }
    }
}
