//! The report's charts, as SVG. No text from the data goes into them.

use anyhow::Result;
use plotters::{coord::types::RangedCoordf64, prelude::*};
use portent::{Span, Time, forecast::Score};

use super::timelines::{ForecastPoint, Timeline};

pub const BLUE: RGBColor = RGBColor(0x1f, 0x6f, 0xb4);
pub const ORANGE: RGBColor = RGBColor(0xd9, 0x6c, 0x06);
pub const GREY: RGBColor = RGBColor(0x8a, 0x94, 0x9e);
const GRID: RGBColor = RGBColor(0xe8, 0xeb, 0xee);
const SQUARE: (u32, u32) = (450, 360);
/// The most forecasts of one key that are drawn.
const SHOWN_POINTS: usize = 240;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// The horizontal axis. The vertical one always runs from 0 to 1.
struct Axis<'a> {
    title: &'a str,
    length: f64,
    label: &'a dyn Fn(&f64) -> String,
}

fn tenths(value: &f64) -> String {
    format!("{value:.1}")
}

fn chart(
    size: (u32, u32),
    x: Axis<'_>,
    y_title: &str,
    draw: impl FnOnce(&mut Chart<'_, '_>) -> Result<()>,
) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin(10).margin_right(36))
            .x_label_area_size(if x.title.is_empty() { 24 } else { 42 })
            .y_label_area_size(50)
            .build_cartesian_2d(0.0..x.length, 0.0..1.02)?;
        (chart.configure_mesh().x_desc(x.title).y_desc(y_title))
            .x_labels(8)
            .y_labels(6)
            .x_label_formatter(x.label)
            .y_label_formatter(&tenths)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GREY)
            .label_style(("sans-serif", 15))
            .draw()?;
        draw(&mut chart)?;
        area.present()?;
    }
    Ok(svg)
}

/// A key's probability over time, with the threshold dashed and the matches as upright lines.
pub fn timeline(timeline: &Timeline, threshold: f64) -> Result<String> {
    let points = timeline.busiest(SHOWN_POINTS);
    let (Some(first), Some(last)) = (points.first(), points.last()) else { return Ok(String::new()) };
    let seconds = |time: Time| (time - first.time).as_secs_f64();
    let length = seconds(last.time).max(1.0);
    let label = |offset: &f64| {
        let text = (first.time + Span::from_millis((offset * 1e3) as i64)).to_string().replace('T', " ");
        // Month and day, and then as much of the time as tells the ticks apart.
        text[5..if length < 600.0 { 19 } else { 16 }].to_owned()
    };
    chart((920, 190), Axis { title: "", length, label: &label }, "probability", |chart| {
        let matches = timeline.matches.iter().map(|&(time, _)| seconds(time)).filter(|x| (0.0..=length).contains(x));
        chart.draw_series(matches.map(|x| PathElement::new([(x, 0.0), (x, 1.02)], ORANGE.mix(0.6).stroke_width(2))))?;
        chart.draw_series(DashedLineSeries::new([(0.0, threshold), (length, threshold)], 5, 4, GREY.into()))?;
        let place = |point: &ForecastPoint| (seconds(point.time), point.probability);
        chart.draw_series(LineSeries::new(points.iter().map(place), BLUE))?;
        let positives = points.iter().filter(|point| point.is_positive);
        chart.draw_series(positives.map(|point| Circle::new(place(point), 2, BLUE.filled())))?;
        Ok(())
    })
}

/// Precision against recall as the threshold falls, with a dot where it stands.
pub fn precision_recall(score: &Score) -> Result<String> {
    let (mut count, mut hits) = (0.0, 0.0);
    let curve = score.percents().iter().rev().filter(|bin| bin.count() > 0).map(move |bin| {
        (count, hits) = (count + bin.count() as f64, hits + bin.hits() as f64);
        (hits / score.hits().max(1) as f64, hits / count)
    });
    let chance = score.hits() as f64 / score.scored().max(1) as f64;
    chart(SQUARE, Axis { title: "recall", length: 1.0, label: &tenths }, "precision", |chart| {
        chart.draw_series(DashedLineSeries::new([(0.0, chance), (1.0, chance)], 5, 4, GREY.into()))?;
        chart.draw_series(LineSeries::new(curve, BLUE.stroke_width(2)))?;
        chart.draw_series(score.recall().zip(score.precision()).map(|place| Circle::new(place, 5, ORANGE.filled())))?;
        Ok(())
    })
}

/// How often a match followed, against the probability that was given. A larger dot stands for more forecasts.
pub fn calibration(score: &Score) -> Result<String> {
    let dots: Vec<_> = (score.deciles().iter())
        .filter_map(|bin| Some((bin.probability().zip(bin.frequency())?, 2 + bin.count().ilog10())))
        .collect();
    chart(SQUARE, Axis { title: "probability given", length: 1.0, label: &tenths }, "share that matched", |chart| {
        chart.draw_series(DashedLineSeries::new([(0.0, 0.0), (1.0, 1.0)], 5, 4, GREY.into()))?;
        chart.draw_series(LineSeries::new(dots.iter().map(|&(place, _)| place), BLUE))?;
        chart.draw_series(dots.iter().map(|&(place, size)| Circle::new(place, size, BLUE.filled())))?;
        Ok(())
    })
}
