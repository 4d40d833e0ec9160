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
    time::{Duration, Instant, SystemTime},
};

use cep_core::{Batch, Time};
use same_file::Handle;

use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::InputOrigin,
    journal::Journal,
    note::Note,
    order::{InputPart, SortedInput},
    position::FollowedPath,
    rows::Scan,
    survey::ReadPlan,
};

/// Files that grow side by side each get so many row numbers.
const ROWS_APART: u64 = 10_000_000_000;

/// A fault in a file this short may be only that it has just been begun.
const BEGUN_BYTES: u64 = 1 << 12;
/// How often the rotated files are looked at while the current one does not grow.
const LISTING_INTERVAL: Duration = Duration::from_millis(250);

struct Found {
    path: PathBuf,
    file: Arc<File>,
    handle: Handle,
    modified: SystemTime,
    len: u64,
}

impl Found {
    fn at(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let (handle, metadata) = (Handle::from_file(file.try_clone()?)?, file.metadata()?);
        Ok(Self {
            path: path.to_owned(),
            file: file.into(),
            handle,
            modified: metadata.modified()?,
            len: metadata.len(),
        })
    }

    fn stamp(&self) -> (SystemTime, u64) {
        (self.modified, self.len)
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
    /// The stamps of the rotated files when they were last read.
    rotated: Vec<(SystemTime, u64)>,
    listed_at: Instant,
    /// That of the last file with rows.
    earlier: Option<Arc<ReadPlan>>,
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
            rotated: Vec::new(),
            listed_at: Instant::now(),
            earlier: None,
            parts: VecDeque::new(),
            is_idle: false,
        };
        // A file that is copied and truncated just now is missed in both places. It would count as gone, and so its results
        // since the last save would be kept, and then found again.
        loop {
            follower.start_over(options, journal)?;
            if follower.current.file.metadata()?.len() >= follower.current.len {
                return Ok(follower);
            }
        }
    }

    /// The rotated files that were written since a time, oldest first.
    fn rotations(&self, since: SystemTime) -> io::Result<Vec<Found>> {
        let path = Path::new(&self.key);
        let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if is_rotation(&entry.file_name().to_string_lossy(), &name) && !self.others.contains(&entry.path()) {
                let path = entry.path();
                let is_being_packed = path.extension().is_some_and(|it| it == "gz") && path.with_extension("").exists();
                found.extend(Found::at(&path).ok().filter(|found| found.modified >= since && !is_being_packed));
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
        self.options = Arc::clone(options);
        let since = journal.position.unfinished.followed.get(&self.key).map(|followed| followed.since);
        let (mut left, encoding) = (Vec::new(), options.decoder()?);
        // The current file is looked at first, so that a truncation shows either in it or as a copy among the others.
        let (mut origin, mut rotated) = loop {
            left.extend(Found::at(&self.current.path).map(|newest| std::mem::replace(&mut self.current, newest)));
            self.is_truncated = Arc::default();
            let origin = InputOrigin::followed(&self.current.path, &self.current.file, &self.is_truncated, encoding)?;
            let Some(since) = since else { break (origin, Vec::new()) };
            // Names may shift while they are listed.
            let (first, second) = (self.rotations(since)?, self.rotations(since)?);
            let is_steady = first.iter().map(|it| &it.handle).eq(second.iter().map(|it| &it.handle));
            if is_steady && Handle::from_path(&self.current.path).ok().is_none_or(|it| it == self.current.handle) {
                break (origin, first);
            }
        };
        self.rotated = rotated.iter().map(Found::stamp).collect();
        // These may have been deleted, packed or moved away.
        for old in left.into_iter().rev() {
            if rotated.iter().all(|found| found.handle != old.handle) {
                rotated.insert(0, old);
            }
        }
        rotated.retain(|found| found.handle != self.current.handle);
        self.followed(journal);
        self.add_rotated(&rotated, journal)?;
        let mut notes = Vec::new();
        match self.survey(&mut origin, self.current.len, &mut notes, journal) {
            Ok(plan) if plan.checksums.is_empty() || plan.is_lone_future() && journal.position.floor.is_none() => {
                Ok(())
            }
            Ok(plan) => {
                notes.iter().for_each(|note| journal.note_once(Note::Said(format!("{}: {note}", origin.name))));
                self.add(origin, plan, None, journal)
            }
            Err(error) if error.kind() == ErrorKind::Malformed && self.current.len < BEGUN_BYTES => Ok(()),
            // It changed under the survey.
            Err(_) if self.current.file.metadata()?.len() < self.current.len => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn followed<'a>(&self, journal: &'a mut Journal) -> &'a mut FollowedPath {
        let entry = journal.position.unfinished.followed.entry(self.key.clone());
        entry.or_insert_with(|| FollowedPath { since: self.current.modified, header: Vec::new() })
    }

    /// Surveys a file in the light of the one before, whose header it gets if it has none.
    fn survey(
        &mut self,
        origin: &mut InputOrigin,
        len: u64,
        notes: &mut Vec<String>,
        journal: &mut Journal,
    ) -> Result<ReadPlan, ReadError> {
        let (earlier, header) = (self.earlier.clone(), self.followed(journal).header.clone());
        let mut plan = ReadPlan::after(earlier.as_deref(), origin, &self.options, notes);
        if plan.is_err() && len >= BEGUN_BYTES {
            plan = ReadPlan::of(origin, &self.options, notes);
        }
        if let Err(error) = &plan
            && !header.is_empty()
        {
            origin.header = header;
            let headed = ReadPlan::after(earlier.as_deref(), origin, &self.options, notes).ok();
            plan = headed.filter(|plan| plan.time.is_none() || plan.earliest != Time::MIN).ok_or_else(|| error.clone());
            notes.push("it has no header, so that of the file before is read first".into());
        }
        let plan = plan?;
        if !plan.checksums.is_empty() {
            let mut header = origin.opening(plan.format.dialect().map_or(0, |it| it.header_end))?;
            header.extend(header.last().filter(|&&last| last != b'\n').map(|_| b'\n'));
            self.followed(journal).header = header;
            self.earlier = Some(Arc::new(plan.clone()));
        }
        Ok(plan)
    }

    fn add_rotated(&mut self, rotated: &[Found], journal: &mut Journal) -> Result<(), ReadError> {
        let mut unread = Vec::new();
        for found in rotated {
            let mut origin = InputOrigin::rotated(&found.path, &found.file, self.options.decoder()?);
            let name = origin.name.clone();
            let pass_over = |why: &str, journal: &mut Journal| {
                journal.note_once(Note::Said(format!("{name}: it is not read, since {why}")));
            };
            let plan = match self.survey(&mut origin, found.len, &mut Vec::new(), journal) {
                Err(error) if error.kind() == ErrorKind::Malformed && found.len < BEGUN_BYTES => {
                    pass_over(error.reason(), journal);
                    continue;
                }
                plan => plan.map_err(|error| error.in_input(&name))?,
            };
            let scan = Scan::of(&plan, origin.preview()?, false)?;
            let is_known = journal.position.find(&plan.checksums, plan.time.is_some(), &[]).is_some();
            // It may be from before the first run, and only have been touched.
            let is_past = plan.time.is_some() && journal.position.floor.is_some_and(|floor| scan.latest < floor);
            match scan.rows {
                0 => {}
                _ if is_past && !is_known => pass_over("time has moved on past all its events", journal),
                _ => unread.push((origin, plan, scan)),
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

    /// Whether there may be rows that none of the parts will give.
    fn has_changed(&mut self, journal: &mut Journal) -> io::Result<bool> {
        // A writer may go on with the old file until it has opened the new one, and others for longer.
        let is_new = |found: Found| match found.handle == self.current.handle {
            true => self.parts.is_empty() && found.stamp() != self.current.stamp(),
            false => found.len > 0,
        };
        if self.is_truncated.load(Relaxed) || Found::at(&self.current.path).is_ok_and(is_new) {
            return Ok(true);
        } else if self.listed_at.elapsed() < LISTING_INTERVAL {
            return Ok(false);
        }
        self.listed_at = Instant::now();
        let rotated = self.rotations(self.followed(journal).since)?;
        Ok(rotated.iter().any(|it| it.handle != self.current.handle && !self.rotated.contains(&it.stamp())))
    }

    fn advance(&mut self, journal: &mut Journal) -> Result<Batch, ReadError> {
        loop {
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
                    let followed = journal.position.unfinished.followed.get_mut(&self.key);
                    followed.into_iter().for_each(|followed| followed.since = self.current.modified);
                    let batch = current.next(journal)?.unwrap_or_default();
                    if !batch.is_empty() || !current.is_starved() {
                        return Ok(batch);
                    }
                }
                None => {}
            }
            if !self.has_changed(journal)? {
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
        self.advance(journal).map(Some).map_err(|error| error.or_in_input(&name))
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
