//! Sorting, merging and resuming, against a plain stable sort.

use cep_core::{EventSource, Span};
use cep_io::{Position, ReadOptions};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{refuses, show};

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn files_give_their_sorted_events_however_often_reading_is_resumed(
        mut files in prop::collection::vec(prop::collection::vec(0..20_i64, 0..25), 1..4),
        is_sorted: bool,
        batch_size in 1..9_usize,
        memory in prop::sample::select(vec![0, 300, 1 << 20]),
        batches_a_run in prop::sample::select(vec![1, 3, usize::MAX]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (mut paths, mut expected) = (Vec::new(), Vec::new());
        for times in &mut files {
            if is_sorted {
                times.sort_unstable();
            }
            let mut text = "time,id\n".to_owned();
            for &time in &*times {
                let row = expected.len() + 1;
                text += &format!("{time},r{row}\n");
                expected.push((time, format!("{row} {} id=\"r{row}\"", cep_core::Time::from_secs(time))));
            }
            paths.push(folder.path().join(paths.len().to_string()));
            std::fs::write(paths.last().unwrap(), text).unwrap();
        }
        expected.sort_by_key(|(time, _)| *time);

        let (mut found, mut position, mut has_ended) = (Vec::new(), Position::default(), false);
        while !has_ended {
            let mut reader = ReadOptions::new().batch_size(batch_size).max_memory(memory).resume(position).open(&paths).unwrap();
            has_ended = (0..batches_a_run).any(|_| reader.next_batch().unwrap().map(|batch| found.extend(show(&batch))).is_none());
            position = reader.position();
        }
        prop_assert_eq!(found, expected.into_iter().map(|(_, line)| line).collect::<Vec<_>>());
    }
}

#[test]
fn a_delay_refuses_what_is_later() {
    let options = || ReadOptions::new().max_delay(Span::from_secs(2));
    refuses(options(), "time\n5\n3\n2\n", "line 4: the event at 1970-01-01T00:00:02Z is late, 3s older");
}

#[test]
fn resuming_notices_a_changed_file_and_allows_a_mended_one() {
    let rows = |count| (1..=count).fold("time\n".to_owned(), |text, time| format!("{text}{time}\n"));
    let mut reader = ReadOptions::new().open_bytes("in", rows(1500)).unwrap();
    reader.read_all().unwrap();
    let resumed = || ReadOptions::new().resume(reader.position());
    refuses(resumed(), rows(1400), "changed since the checkpoint");
    refuses(resumed(), rows(1600).replace("\n1200\n", "\n"), "changed since the checkpoint");

    let mut reader = ReadOptions::new().open_bytes("in", "time\n1\n2\nthree\n").unwrap();
    assert_eq!(reader.next_batch().unwrap().unwrap().len(), 2);
    let rest = crate::read(ReadOptions::new().resume(reader.position()), rows(3)).unwrap();
    assert_eq!(show(&rest), ["3 1970-01-01T00:00:03Z"]);
}

#[test]
fn a_host_can_cancel_reading_and_the_batches_end_at_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "time,x\n1,a\nsoon,b\n3,c\n").unwrap();
    let cancelled = ReadOptions::new().on_progress(|_| std::ops::ControlFlow::Break(())).open([file.path()]);
    assert!(cancelled.unwrap_err().to_string().contains("reading was cancelled"));

    let mut reader = ReadOptions::new().open([file.path()]).unwrap();
    assert_eq!(reader.batches().take(10).filter(Result::is_err).count(), 1);
}
