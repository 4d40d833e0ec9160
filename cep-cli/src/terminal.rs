//! What people read: notes, warnings and progress on standard error, and prose on standard output.
//!
//! Nothing here lets a control character through, since messages quote the user's data. Colour and
//! progress bars appear only on a terminal, and colour not under `NO_COLOR`.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
    sync::LazyLock,
    thread,
    time::Duration,
};

use cep_core::steers_terminal;
use console::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::{Remark, Watcher};

/// How long a job runs before it shows progress.
const PATIENCE: Duration = Duration::from_millis(400);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Makes `NO_COLOR` win even over `CLICOLOR_FORCE`, as it does in the help.
pub fn heed_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

/// Tells of something that was decided for the user.
pub fn note(message: impl Display) {
    labelled("note", Style::new().cyan(), message);
}

/// Tells of something that is probably a mistake.
pub fn warn(message: impl Display) {
    labelled("warning", Style::new().yellow(), message);
}

/// Tells why the command failed.
pub fn error(message: impl Display) {
    labelled("error", Style::new().red(), message);
}

/// Prints the closing line of a command.
pub fn summary(message: impl Display) {
    match Watcher::current() {
        Some(watcher) => watcher.keep(Remark::Summary(harmless_lines(message))),
        None => to_stderr(harmless_lines(message)),
    }
}

/// Prints prose on standard output. Unlike `println!`, it returns an error on a closed pipe.
pub fn print(text: impl Display) -> io::Result<()> {
    above_bars(|| writeln!(io::stdout(), "{}", harmless_lines(text)))
}

/// Prints a report on standard output, with its headings in bold and its verdicts in colour.
pub fn print_report(text: impl Display) -> io::Result<()> {
    let paint = |line: &str| {
        let (good, bad) = (Style::new().green(), Style::new().red());
        match line.split_once(' ') {
            Some(("ok", rest)) => format!("{} {rest}", good.apply_to("ok")),
            Some(("FAILED", rest)) => format!("{} {rest}", bad.bold().apply_to("FAILED")),
            Some(("", _)) => {
                line.replacen('✓', &good.apply_to('✓').to_string(), 1).replacen('✗', &bad.apply_to('✗').to_string(), 1)
            }
            _ => Style::new().bold().apply_to(line).to_string(),
        }
    };
    let lines: Vec<_> = harmless_lines(text).lines().map(paint).collect();
    above_bars(|| writeln!(io::stdout(), "{}", lines.join("\n")))
}

fn labelled(label: &str, style: Style, message: impl Display) {
    let text = harmless_lines(message);
    // Diagnostics of rules bring their own label.
    let text = text.strip_prefix(label).and_then(|rest| rest.strip_prefix(": ")).unwrap_or(&text);
    match Watcher::current() {
        Some(watcher) if label == "note" => watcher.keep(Remark::Note(text.into())),
        Some(watcher) => watcher.keep(Remark::Warning(text.into())),
        None => to_stderr(format_args!("{}: {text}", style.bold().for_stderr().apply_to(label))),
    }
}

fn to_stderr(line: impl Display) {
    // With standard error closed there is nobody left to tell.
    let _ = above_bars(|| writeln!(io::stderr(), "{line}"));
}

/// Hides the progress bars while `write` uses the terminal.
pub fn above_bars<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// A bar of `length` steps, or a spinner. It stays hidden for a moment, so that a short job shows none, and clears
/// itself when dropped.
pub fn progress(label: impl Into<Cow<'static, str>>, length: Option<u64>) -> ProgressBar {
    let template =
        if length.is_some() { "{prefix} {bar:30} {percent}%, {eta} left {msg}" } else { "{spinner} {prefix} {msg}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden());
    let bar = bar.with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear);
    if let Some(watcher) = Watcher::current() {
        watcher.follow(&bar);
    } else if !BARS.is_hidden() {
        let later = bar.downgrade();
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            if let Some(bar) = later.upgrade().filter(|bar| !bar.is_finished()) {
                BARS.add(bar).enable_steady_tick(Duration::from_millis(120));
            }
        });
    }
    bar
}

/// The text with each character that could steer a terminal written as an escape.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    text.chars().map(|c| if steers_terminal(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn harmless_lines(text: impl Display) -> String {
    text.to_string().lines().map(harmless).collect::<Vec<_>>().join("\n")
}

/// A count with its noun: "1 event", "12,000 events".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", indicatif::HumanCount(count), if count == 1 { one } else { many })
}

/// Warns of the types whose events all lack a `by` field that other events have.
pub fn warn_of_keys(unseen: &portent::Unseen) {
    for (name, key) in unseen.keys.iter().filter(|(_, key)| !unseen.fields.contains(key)) {
        warn(format_args!("no `{name}` event has the field `{key}`, so patterns with `by {key}` pass them all over"));
    }
}

/// Names what the rules read and the input lacks.
pub fn warn_of_unseen(unseen: &portent::Unseen) {
    unseen.types.iter().for_each(|name| warn(format_args!("no event has the type `{name}`")));
    unseen.fields.iter().for_each(|name| warn(format_args!("no event has the field `{name}`")));
    warn_of_keys(unseen);
    if !unseen.types.is_empty() || !unseen.fields.is_empty() {
        note("`portent inspect` lists the input's types and fields; case matters in a type");
    }
}
