//! Bars, strips and timelines. All have their labels on the left and time across, so they line up.

use std::fmt::Write;

use indicatif::HumanCount;
use portent::Time;

use super::tally::{Example, Histogram};
use crate::{markup::escape, report::axes::TimeAxis, terminal::counted};

const WIDTH: f64 = 940.0;
const LEFT: f64 = 230.0;
const RIGHT: f64 = 70.0;
const LANE: f64 = 22.0;
const BAR_HEIGHT: f64 = 110.0;
const LABEL_LENGTH: usize = 32;
const INK: &str = "#1f6fb4";

/// A picture under way.
struct Canvas<'a> {
    axis: &'a TimeAxis,
    height: f64,
    shapes: String,
}

impl<'a> Canvas<'a> {
    fn new(axis: &'a TimeAxis, height: f64) -> Self {
        let mut canvas = Self { axis, height, shapes: String::new() };
        // A date at each of the first two ticks would overlap, so then the first goes without.
        let dates = Vec::from_iter(axis.ticks().into_iter().take(2).map(|tick| axis.label(tick)));
        let mut day = match Vec::from_iter(dates.iter().filter_map(|label| label.split_once(' ')))[..] {
            [(first, _), (second, _)] if first != second => first.to_owned(),
            _ => String::new(),
        };
        for tick in axis.ticks() {
            let (x, label) = (canvas.x(tick), axis.label(tick));
            _ = write!(canvas.shapes, r##"<path d="M{x:.1} 0V{}" stroke="#dde2e7"/>"##, height + 4.0);
            // There is room for a date only where it changes.
            let is_known = |(date, _): &(&str, &str)| std::mem::replace(&mut day, (*date).into()) == *date;
            let shown = label.split_once(' ').filter(is_known).map_or(label.as_str(), |(_, clock)| clock);
            canvas.text(x, height + 17.0, "middle", shown);
        }
        canvas
    }

    fn x(&self, time: Time) -> f64 {
        LEFT + self.axis.share(time) * (WIDTH - LEFT - RIGHT)
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        let (short, text) = (escape(&console::truncate_str(text, LABEL_LENGTH, "…")), escape(text));
        _ = write!(
            self.shapes,
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{short}<title>{text}</title></text>"#
        );
    }

    /// A lane with its name, and the height of its middle.
    fn lane(&mut self, index: usize, name: &str) -> f64 {
        let y = (index as f64 + 0.5) * LANE;
        _ = write!(self.shapes, r##"<path d="M{LEFT} {y}H{}" stroke="#eef1f4"/>"##, WIDTH - RIGHT);
        self.text(LEFT - 12.0, y + 4.0, "end", name);
        y
    }

    /// Draws each bar that has a match. `shape` gives its top, height and opacity, from its share of the greatest.
    fn bars(&mut self, histogram: &Histogram, greatest: u64, shape: impl Fn(f64) -> [f64; 3]) {
        for (start, count) in histogram.bars() {
            let (x, [y, height, opacity]) = (self.x(start), shape(count as f64 / greatest as f64));
            let (width, count) = ((self.x(start + histogram.width()) - x) * 0.9, counted(count, "match", "matches"));
            _ = write!(
                self.shapes,
                r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{INK}" opacity="{opacity:.2}"><title>{count} from {start}</title></rect>"#
            );
        }
    }

    fn finish(self, description: &str) -> String {
        let (height, shapes) = (self.height + 32.0, self.shapes);
        format!(
            "<svg viewBox=\"0 -8 {WIDTH} {height}\" role=\"img\" aria-label=\"{description}\" font-size=\"12\" fill=\"#4b5661\">{shapes}</svg>\n"
        )
    }
}

fn greatest(histogram: &Histogram) -> u64 {
    histogram.bars().map(|(_, count)| count).max().unwrap_or(1)
}

pub fn bars(axis: &TimeAxis, histogram: &Histogram) -> String {
    let (mut canvas, greatest) = (Canvas::new(axis, BAR_HEIGHT), greatest(histogram));
    _ = write!(canvas.shapes, r##"<path d="M{LEFT} 0H{0}M{LEFT} {BAR_HEIGHT}H{0}" stroke="#dde2e7"/>"##, WIDTH - RIGHT);
    canvas.text(LEFT - 12.0, 4.0, "end", &HumanCount(greatest).to_string());
    canvas.text(LEFT - 12.0, BAR_HEIGHT / 2.0 + 4.0, "end", &format!("matches in each {}", histogram.width()));
    canvas.text(LEFT - 12.0, BAR_HEIGHT + 4.0, "end", "0");
    canvas.bars(histogram, greatest, |share| {
        let height = (share * BAR_HEIGHT).max(1.5);
        [BAR_HEIGHT - height, height, 1.0]
    });
    canvas.finish("Matches over time")
}

/// A lane for each name, which is darker where it has more matches, and its total.
pub fn strips(axis: &TimeAxis, lanes: &[(&str, Histogram)]) -> String {
    let mut canvas = Canvas::new(axis, LANE * lanes.len() as f64);
    let greatest = lanes.iter().map(|(_, histogram)| greatest(histogram)).max().unwrap_or(1);
    for (index, (name, histogram)) in lanes.iter().enumerate() {
        let y = canvas.lane(index, name);
        canvas.bars(histogram, greatest, |share| [y - 8.0, 16.0, 0.25 + 0.75 * share.sqrt()]);
        canvas.text(WIDTH - 2.0, y + 4.0, "end", &HumanCount(histogram.total).to_string());
    }
    canvas.finish("When each matched")
}

/// A lane for each step, with a dot for each of its events and a ring for each match of another pattern.
pub fn timeline(example: &Example) -> String {
    let times = || example.events.iter().map(|event| event.time);
    let axis = TimeAxis::new(times().min().unwrap_or(example.end), times().max().unwrap_or(example.end));
    let mut lanes = Vec::new();
    for event in &example.events {
        lanes.extend((!lanes.contains(&&event.steps)).then_some(&event.steps));
    }
    let mut canvas = Canvas::new(&axis, LANE * lanes.len() as f64);
    for (index, steps) in lanes.into_iter().enumerate() {
        let y = canvas.lane(index, &steps.join(" › "));
        for event in example.events.iter().filter(|event| event.steps == *steps) {
            let (x, fill) = (canvas.x(event.time), if event.row.is_some() { INK } else { "white" });
            let (time, text) = (event.time, escape(&event.text));
            _ = write!(
                canvas.shapes,
                r#"<circle cx="{x:.1}" cy="{y}" r="5" fill="{fill}" fill-opacity="0.75" stroke="{INK}"><title>{time} {text}</title></circle>"#
            );
        }
    }
    canvas.finish("The events of one match")
}
