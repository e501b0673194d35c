//! Draws a plot.

use super::plot::{Axis, Plot, Point, Series, Style};
use crate::crp::file::printable;
use crate::{Result, error};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::ops::Range;

/// Twice the size shown, since plotters rounds to whole units.
const SIZE: (u32, u32) = (1100, 680);
const FONT: (&str, u32) = ("sans-serif", 30);
const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
const GREY: RGBColor = RGBColor(0x70, 0x7a, 0x86);
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x30, 0x30, 0x30),
];
const LEGEND_LETTERS: usize = 34;

impl Axis {
    fn place(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    fn range(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let places = values.chain(self.includes.iter().copied()).map(|value| self.place(value));
        let widen = |(low, high): (f64, f64), place: f64| (low.min(place), high.max(place));
        let (low, high) =
            places.filter(|place| place.abs() < 1e150).fold((f64::MAX, f64::MIN), widen);
        match (low, high) {
            _ if low > high => 0.0..1.0,
            _ if self.logarithmic => (low - 0.1).floor()..(high + 0.1).ceil(),
            // plotters never finds ticks in a range that is narrow beside its ends.
            _ if high - low <= 1e-9 * high.abs().max(1e-100) => {
                low - 1.0 - low.abs() * 1e-6..high + 1.0 + high.abs() * 1e-6
            }
            _ => low - (high - low) * 0.02..high + (high - low) * 0.03,
        }
    }

    fn tick(&self, place: f64, range: &Range<f64>) -> String {
        let span = range.end - range.start;
        if (self.whole || self.logarithmic) && (place - place.round()).abs() > 1e-6 {
            return String::new();
        }
        let (value, step) = if self.logarithmic {
            (10_f64.powf(place), 10_f64.powf(place))
        } else {
            (place, span / 10.0)
        };
        let (scale, unit) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
            .into_iter()
            .find(|&(scale, _)| step >= scale)
            .unwrap_or((1.0, ""));
        let digits = -(step / scale).log10().floor() as usize;
        match (value / scale).abs() {
            size if size < step / scale / 100.0 => "0".into(),
            size if !(1e-4..1e9).contains(&size) => format!("{value:.2e}"),
            _ => format!(
                "{}{unit}",
                format!("{:.digits$}", value / scale).parse::<f64>().unwrap_or(value)
            ),
        }
    }
}

impl Series {
    /// The end of a long name says most, as with a path.
    fn legend(&self) -> String {
        let letters: Vec<_> =
            printable(&self.name).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").chars().collect();
        let cut = letters.len().saturating_sub(LEGEND_LETTERS);
        (cut > 0).then_some('…').iter().chain(&letters[cut..]).collect()
    }
}

impl Plot {
    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg)
            .map_err(|cause| error!(Internal, "cannot draw '{}': {cause}", self.title))?;
        Ok(svg.replacen(
            "<svg",
            &format!("<svg role=\"img\" aria-label=\"{}\"", super::html::escape(self.title)),
            1,
        ))
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        root.fill(&WHITE)?;
        let mut palette = COLOURS.into_iter().cycle();
        let mut colour = |series: &Series| {
            if series.style == Style::Reference { GREY } else { palette.next().unwrap_or(GREY) }
        };
        let colours: Vec<_> = self.series.iter().map(&mut colour).collect();

        // The legend stands above the plot, where it hides nothing.
        let (mut left, mut top) = (24, 22);
        let font = FONT.into_font().color(&INK);
        for (series, colour) in self.series.iter().zip(&colours) {
            let (name, shade) =
                (series.legend(), if series.style == Style::Band { 0.25 } else { 1.0 });
            let width = 66 + 13 * name.chars().count() as i32;
            if left + width > SIZE.0 as i32 {
                (left, top) = (24, top + 34);
            }
            root.draw(&Rectangle::new(
                [(left, top - 6), (left + 26, top + 6)],
                colour.mix(shade).filled(),
            ))?;
            root.draw(&Text::new(
                name,
                (left + 36, top),
                font.pos(Pos::new(HPos::Left, VPos::Center)),
            ))?;
            left += width;
        }

        let points = || {
            self.series
                .iter()
                .flat_map(|series| series.points.iter().map(|point| (series.style, point)))
        };
        let half = |style| if let Style::Bars(width) = style { width / 2.0 } else { 0.0 };
        let x = self.x.range(
            points().flat_map(|(style, point)| [point.x - half(style), point.x + half(style)]),
        );
        let y = self.y.range(
            points().flat_map(|(_, point)| point.interval.into_iter().flatten().chain([point.y])),
        );
        let mut chart = ChartBuilder::on(&root)
            .margin_top(top + 28)
            .margin_right(36)
            .x_label_area_size(84)
            .y_label_area_size(124)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .x_labels(9)
            .y_labels(8)
            .max_light_lines(0)
            .bold_line_style(GREY.mix(0.16).stroke_width(2))
            .axis_style(GREY.stroke_width(2))
            .label_style(font.clone())
            .x_desc(self.x.label)
            .y_desc(self.y.label)
            .x_label_formatter(&|&place| self.x.tick(place, &x))
            .y_label_formatter(&|&place| self.y.tick(place, &y))
            .draw()?;

        for (series, colour) in self.series.iter().zip(colours) {
            let placed =
                series.points.iter().map(|point| (self.x.place(point.x), self.y.place(point.y)));
            let finite = || placed.clone().filter(|(x, y)| x.is_finite() && y.is_finite());
            let dashed =
                |path: Vec<(f64, f64)>| DashedLineSeries::new(path, 12, 9, colour.stroke_width(3));
            match series.style {
                Style::Line if finite().count() > 1 => {
                    chart.draw_series(LineSeries::new(finite(), colour.stroke_width(4)))
                }
                Style::Line | Style::Dots => {
                    chart.draw_series(finite().map(|at| Circle::new(at, 6, colour.filled())))
                }
                Style::Reference => chart.draw_series(dashed(finite().collect())),
                Style::Bars(width) => {
                    chart.draw_series(finite().filter(|&(_, y)| y != 0.0).map(|(x, y)| {
                        Rectangle::new(
                            [(x - width / 2.0, 0.0), (x + width / 2.0, y)],
                            colour.mix(0.65).filled(),
                        )
                    }))
                }
                Style::Level => chart.draw_series(
                    placed.flat_map(|(_, at)| dashed(vec![(x.start, at), (x.end, at)])),
                ),
                Style::Marks => chart.draw_series(placed.map(|(at, _)| {
                    PathElement::new([(at, y.start), (at, y.end)], colour.stroke_width(2))
                })),
                Style::Band => {
                    let ends = placed.clone().next().zip(placed.clone().next_back());
                    let shade = |((from, _), (to, _))| {
                        Rectangle::new([(from, y.start), (to, y.end)], colour.mix(0.25).filled())
                    };
                    chart.draw_series(ends.map(shade))
                }
            }?;
            let whisker = |point: &Point| {
                Some(point.interval?.map(|end| (self.x.place(point.x), self.y.place(end))))
            };
            let whiskers = series.points.iter().filter_map(whisker);
            chart.draw_series(
                whiskers.map(|ends| PathElement::new(ends, colour.mix(0.6).stroke_width(2))),
            )?;
        }
        Ok(root.present()?)
    }
}
