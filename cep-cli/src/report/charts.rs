//! The report's charts, as SVG. No text from the data goes into them.

use anyhow::Result;
use plotters::{
    coord::{ranged1d::ValueFormatter, types::RangedCoordf64},
    prelude::*,
};
use portent::forecast::Score;

use super::{
    axes::TimeAxis,
    timelines::{ForecastPoint, Timeline},
};

pub const BLUE: RGBColor = RGBColor(0x1f, 0x6f, 0xb4);
pub const ORANGE: RGBColor = RGBColor(0xd9, 0x6c, 0x06);
pub const GREY: RGBColor = RGBColor(0x8a, 0x94, 0x9e);
const GRID: RGBColor = RGBColor(0xe8, 0xeb, 0xee);
const SQUARE: (u32, u32) = (450, 360);
/// The most forecasts of one key that are drawn.
const SHOWN_POINTS: usize = 240;

type Chart<'a, 'b, X> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<X, RangedCoordf64>>;

/// A chart whose vertical axis runs from 0 to 1.
fn chart<X: Ranged + ValueFormatter<X::ValueType>>(
    size: (u32, u32),
    (x, x_title): (X, &str),
    y_title: &str,
    draw: impl FnOnce(&mut Chart<'_, '_, X>) -> Result<()>,
) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin(10).margin_right(if x_title.is_empty() { 70 } else { 20 }))
            .x_label_area_size(if x_title.is_empty() { 24 } else { 42 })
            .y_label_area_size(50)
            .build_cartesian_2d(x, 0.0..1.02)?;
        (chart.configure_mesh().x_desc(x_title).y_desc(y_title))
            .x_labels(8)
            .y_labels(6)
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

fn shares(title: &str) -> (RangedCoordf64, &str) {
    ((0.0..1.0).into(), title)
}

/// A key's probability over time, with the threshold dashed and the matches as upright lines.
pub fn timeline(timeline: &Timeline, threshold: f64) -> Result<String> {
    let points = timeline.busiest(SHOWN_POINTS);
    let (Some(first), Some(last)) = (points.first(), points.last()) else { return Ok(String::new()) };
    let (start, end) = (first.time, last.time);
    chart((920, 190), (TimeAxis::new(start, end), ""), "probability", |chart| {
        chart.draw_series(DashedLineSeries::new([(start, threshold), (end, threshold)], 5, 4, GREY.into()))?;
        // A forecast stands until the next is made. A slope between them would show risk that nobody was told of.
        let place = |point: &ForecastPoint| (point.time, point.probability);
        let steps = points.windows(2).flat_map(|pair| [(pair[1].time, pair[0].probability), place(&pair[1])]);
        chart.draw_series(LineSeries::new([place(first)].into_iter().chain(steps), BLUE))?;
        let matches = timeline.matches.iter().map(|&(time, _)| time).filter(|time| (start..=end).contains(time));
        chart.draw_series(matches.map(|x| PathElement::new([(x, 0.0), (x, 1.02)], ORANGE.stroke_width(2))))?;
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
    chart(SQUARE, shares("recall"), "precision", |chart| {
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
    chart(SQUARE, shares("probability given"), "share that matched", |chart| {
        chart.draw_series(DashedLineSeries::new([(0.0, 0.0), (1.0, 1.0)], 5, 4, GREY.into()))?;
        chart.draw_series(LineSeries::new(dots.iter().map(|&(place, _)| place), BLUE))?;
        chart.draw_series(dots.iter().map(|&(place, size)| Circle::new(place, size, BLUE.filled())))?;
        Ok(())
    })
}
