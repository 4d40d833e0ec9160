//! The report's section on adaptation: MCC per period, frozen beside adaptive, with each training marked.

use anyhow::Result;
use plotters::{coord::Shift, prelude::*};
use portent::{
    Span, Time,
    adapt::{Outcome, policy::Action},
};

use super::{
    axes::TimeAxis,
    charts::{BLUE as ADAPTIVE, GREY as FROZEN, ORANGE as OPTIMISED},
};
use crate::{
    adaptation::{Period, PolicyComparison},
    markup::escape,
};

const SIZE: (u32, u32) = (920, 400);

pub fn section(comparison: &PolicyComparison) -> Result<String> {
    let key = |colour: RGBColor, symbol: &str, meaning: &str| {
        let RGBColor(red, green, blue) = colour;
        format!("<span style=\"color:rgb({red},{green},{blue})\">{symbol}</span>&nbsp;{meaning}")
    };
    let keys = [
        key(ADAPTIVE, "━", "adaptive"),
        key(FROZEN, "━", "frozen"),
        key(ADAPTIVE, "●", "retraining"),
        key(OPTIMISED, "●", "optimisation"),
        key(FROZEN, "○", "either, but the old model was kept"),
    ];
    let rows: String = comparison.periods.iter().map(row).collect();
    Ok(format!(
        "<p>The {}. A new model is deployed only after beating the old one on recent data that neither was fitted on.</p>\n\
         <figure>{}<figcaption>{}</figcaption></figure>\n\
         <details><summary>Each decision, and why</summary><table>\n\
         <tr><th>Period ending</th><th>Frozen</th><th>Adaptive</th><th>Then</th><th>Reason</th></tr>\n{rows}</table></details>\n",
        comparison.verdict(),
        svg(&comparison.periods)?,
        keys.join(" &emsp; "),
    ))
}

fn row(period: &Period) -> String {
    let (frozen, adaptive) = period.mcc.map(|(a, b)| (format!("{a:.3}"), format!("{b:.3}"))).unwrap_or_default();
    let cells = [period.end.to_string(), frozen, adaptive, period.deed(), escape(&period.reason)];
    format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))
}

fn svg(periods: &[Period]) -> Result<String> {
    let mut svg = String::new();
    if let (Some(first), Some(last)) = (periods.first(), periods.last()) {
        let canvas = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        draw(&canvas, periods, first.start, last.end)?;
        canvas.present()?;
    }
    Ok(svg)
}

fn draw(canvas: &DrawingArea<SVGBackend<'_>, Shift>, periods: &[Period], start: Time, end: Time) -> Result<()> {
    let scored: Vec<(&Period, Time, f64, f64)> =
        periods.iter().filter_map(|period| period.mcc.map(|(a, b)| (period, period.end, a, b))).collect();
    let lowest = scored.iter().map(|&(_, _, frozen, adaptive)| frozen.min(adaptive)).fold(0.0, f64::min);
    let gains = || scored.iter().map(|&(_, _, frozen, adaptive)| adaptive - frozen);
    let gain_range = gains().fold(-0.02, f64::min)..gains().fold(0.02, f64::max);
    let part = |span: Span, share: f64| Span::from_nanos((span.as_nanos() as f64 * share) as i64);
    let span = TimeAxis::new(start, end + part(end - start, 0.05));
    let (font, grid) = (("sans-serif", 15).into_font().color(&FROZEN), FROZEN.mix(0.25));
    let (upper, lower) = canvas.split_vertically(270);

    let mut scores =
        ChartBuilder::on(&upper).margin(10).y_label_area_size(60).build_cartesian_2d(span.clone(), lowest..1.0)?;
    let mut gain = ChartBuilder::on(&lower)
        .margin(10)
        .y_label_area_size(60)
        .x_label_area_size(24)
        .build_cartesian_2d(span, gain_range)?;
    for (chart, title, labels) in [(&mut scores, "MCC", 6), (&mut gain, "gain", 4)] {
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(grid)
            .axis_style(grid)
            .label_style(font.clone())
            .x_labels(8)
            .y_labels(labels)
            .y_label_formatter(&|value: &f64| format!("{value:.2}"))
            .y_desc(title)
            .draw()?;
    }
    scores
        .draw_series(LineSeries::new(scored.iter().map(|&(_, at, frozen, _)| (at, frozen)), FROZEN.stroke_width(2)))?;
    scores.draw_series(LineSeries::new(
        scored.iter().map(|&(_, at, _, adaptive)| (at, adaptive)),
        ADAPTIVE.stroke_width(2),
    ))?;
    scores.draw_series(scored.iter().filter_map(|&(period, at, _, adaptive)| {
        let colour = if period.action == Action::Optimise { OPTIMISED } else { ADAPTIVE };
        let style = if period.outcome? == Outcome::Deployed { colour.filled() } else { colour.stroke_width(1) };
        Some(Circle::new((at, adaptive), 4, style))
    }))?;
    gain.draw_series(scored.iter().map(|&(period, at, frozen, adaptive)| {
        let (half, colour) = (part(at - period.start, 0.4), if adaptive < frozen { FROZEN } else { ADAPTIVE });
        Rectangle::new([(at - half, 0.0), (at + half, adaptive - frozen)], colour.mix(0.7).filled())
    }))?;
    Ok(())
}
