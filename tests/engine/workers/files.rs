//! Files that the workers read in pieces.

use std::io::Write as _;

use portent::{
    Batch, Engine, EventSource, TimeUnit,
    cluster::Workers,
    io::{ReadOptions, Reader},
};

use super::{check, on, on_one_thread, try_on};
use crate::{builder, workload};

pub fn file(text: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_ref()).unwrap();
    file
}

fn drain(mut reader: Reader) -> Vec<Batch> {
    std::iter::from_fn(|| reader.next_batch().unwrap()).collect()
}

#[test]
fn the_workloads_give_the_same_matches_from_a_file() {
    let file = file("");
    workload::write_csv(file.as_file(), &Vec::from_iter(workload::events(12_000, 1000)));
    let open = || ReadOptions::new().time_unit(TimeUnit::Millis).batch_size(64).open([file.path()]).unwrap();
    assert!(open().pieces().unwrap().count() > 10);
    for name in ["W1", "W2", "W3", "W4"] {
        assert!(check(name, &Engine::builder(&workload::rules(name)), false, &drain(open()), open) > 50);
    }
}

/// The notes of a job on some text, whose matches and bad rows must be those of one reader.
#[track_caller]
fn notes_on(text: &str) -> Vec<String> {
    let (file, (sender, bad_rows)) = (file(text), std::sync::mpsc::channel());
    let builder =
        builder("pattern P { match a: event then event(x > 0)  by key  select strict  emit x = x, word = a.word }");
    let open = || {
        let fields = builder.clone().build().unwrap().rules().fields();
        let (mut reader, sender) =
            (ReadOptions::new().fields(fields).batch_size(8).open([file.path()]).unwrap(), sender.clone());
        reader.skip_bad_rows(move |bad| sender.send(bad.clone()).map_err(std::io::Error::other));
        reader
    };
    let expected = (on_one_thread(&builder, &drain(open()), false), Vec::from_iter(bad_rows.try_iter()));
    let mut reader = open();
    assert_eq!((on(&Workers::new(3), &builder, &mut reader), Vec::from_iter(bad_rows.try_iter())), expected);
    assert!(expected.0.0.len() > 500);
    reader.take_notes().into_iter().filter(|note| note.starts_with("one thread reads")).collect()
}

#[test]
fn pieces_of_a_file_are_read_as_the_whole_is() {
    let rows = |row: &dyn Fn(usize) -> String| (0..1500).map(row).collect::<String>();
    // Whole numbers turn into fractions after the rows that are sampled.
    let x = |n: usize| if n == 1200 { "2.5".to_owned() } else { (n % 9).to_string() };
    let csv = |n: usize| match n % 400 {
        7 => "\r\n".to_owned(),
        300 => format!("soon,{},1,w\r\n", n % 5),
        301 => format!("{n},1\r\n"),
        _ => format!("{},{},{},\"w, {}\"\r\n", n / 2, n % 5, x(n), "o".repeat(if n == 50 { 3000 } else { 1 })),
    };
    assert_eq!(notes_on(&format!("\u{feff}Export\r\n\r\ntime,key,x,word\r\n{}", rows(&csv).trim_end())), [""; 0]);
    let json = |n: usize| match n {
        1100 => "{\"time\": \n".to_owned(),
        _ => format!(
            "{{\"time\":{n},\"key\":\"k{}\",\"x\":{}{}}}\n",
            n % 5,
            x(n),
            if n > 1300 { ",\"word\":\"w\"" } else { "" }
        ),
    };
    assert_eq!(notes_on(&rows(&json)), [""; 0]);

    let headed = |row: &dyn Fn(usize) -> String| format!("time,key,x,word\n{}", rows(row));
    let spanning = headed(&|n| format!("{n},{},1,\"a\n{n},1,1,b\"\n", n % 5));
    assert!(notes_on(&spanning)[0].ends_with("has quotes that span lines or are not closed"));
    let unsorted = headed(&|n| format!("{},{},1,w\n", n % 1000, n % 5));
    assert!(notes_on(&unsorted)[0].ends_with("is not in time order"));
}

#[test]
fn a_bad_row_ends_the_job_after_the_matches_before_it() {
    let rows = (1..=2000).map(|n| if n == 1500 { "soon,A,1\n".to_owned() } else { format!("{n},A,{}\n", n % 7) });
    let file = file(format!("time,type,key\n{}", rows.collect::<String>()));
    let mut reader = ReadOptions::new().batch_size(8).open([file.path()]).unwrap();
    let (lines, summary) = try_on(&Workers::new(4), &builder("pattern P { match A  by key }"), &mut reader);
    assert_eq!(lines.len(), 1499);
    assert!(summary.unwrap_err().to_string().contains("line 1501, column `time`"));
}
