//! A scenario as a picture: a panel for each transport, on one scale.

use super::summary::number;
use super::{Architecture, Factor, Load, Measurement, Report, Scenario, Transport};
use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const SIZE: (u32, u32) = (920, 420);
const INK: RGBColor = RGBColor(0x22, 0x29, 0x31);
const FAINT: RGBColor = RGBColor(0x5b, 0x66, 0x72);
const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xed);
/// Polling that is this many times slower than all else is left out, or the rest would lie flat on the axis.
const OFF_SCALE: f64 = 5.;
/// Push comes last, so that it is seen where hybrid does the same.
const DRAWN: [Architecture; 4] = [Architecture::Polling, Architecture::Hybrid, Architecture::Pull, Architecture::Push];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// These can be told apart with any kind of colour blindness.
fn colour(architecture: Architecture) -> RGBColor {
    match architecture {
        Architecture::Polling => RGBColor(0x8a, 0x93, 0x9e),
        Architecture::Pull => RGBColor(0xd5, 0x5e, 0x00),
        Architecture::Push => RGBColor(0x1f, 0x6f, 0xb5),
        Architecture::Hybrid => RGBColor(0x4c, 0xc2, 0x9a),
    }
}

fn text(size: u32, colour: &RGBColor) -> TextStyle<'_> {
    TextStyle::from(("sans-serif", size)).color(colour).pos(Pos::new(HPos::Left, VPos::Center))
}

fn position(factor: Factor, load: Load) -> f64 {
    match factor {
        Factor::Subscribers => load.subscribers as f64,
        Factor::Size => load.bytes as f64 / 1024.,
        Factor::Publishers => load.publishers as f64,
    }
}

impl Report {
    /// An SVG of the medians and quartiles, with the fitted model. It holds no text of the user's.
    pub fn chart(&self, scenario: &Scenario) -> Result<String> {
        let own = |polled: bool| {
            let own = self.measurements.iter().filter(|it| it.scenario == scenario.factor);
            own.filter(move |it| (it.architecture == Architecture::Polling) == polled)
        };
        let top = |polled| own(polled).map(|it| it.p75_ms.max(it.model_ms.unwrap_or(0.))).fold(0., f64::max);
        let least_polled = own(true).map(|it| it.p50_ms).fold(f64::INFINITY, f64::min);
        let shows_polling = least_polled < OFF_SCALE * top(false);
        let top = if shows_polling { top(true).max(top(false)) } else { top(false) };

        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(&scenario.title(), &text(22, &INK), (16, 24))?;
        self.legend(&page, (!shows_polling).then_some(least_polled))?;
        let panels = page.margin(76, 4, 8, 8).split_evenly((1, self.settings.transports.len()));
        for (panel, transport) in panels.iter().zip(&self.settings.transports) {
            self.panel(panel, scenario, *transport, top * 1.06, shows_polling)?;
        }
        page.present()?;
        drop((page, panels));
        Ok(svg)
    }

    fn legend(&self, page: &Area<'_>, polling_from: Option<f64>) -> Result<()> {
        let (mut x, y) = (22, 54);
        for architecture in Architecture::ALL {
            let words = match polling_from.filter(|_| architecture == Architecture::Polling) {
                Some(least) => format!("polling: off the scale, from {} ms", number(least)),
                None => architecture.name().to_owned(),
            };
            page.draw(&Circle::new((x, y), 5, colour(architecture).filled()))?;
            page.draw_text(&words, &text(17, &INK), (x + 11, y))?;
            x += 40 + 6 * words.len() as i32;
        }
        page.draw(&PathElement::new([(x + 10, y - 7), (x + 10, y + 7)], FAINT))?;
        page.draw_text("quartiles", &text(17, &FAINT), (x + 18, y))?;
        if !self.models.is_empty() {
            page.draw(&PathElement::new([(x + 100, y), (x + 126, y)], FAINT.stroke_width(2)))?;
            page.draw_text("fitted model", &text(17, &FAINT), (x + 134, y))?;
        }
        Ok(())
    }

    fn panel(&self, area: &Area<'_>, scenario: &Scenario, transport: Transport, top: f64, polling: bool) -> Result<()> {
        let (factor, x) = (scenario.factor, |it: &Measurement| position(scenario.factor, it.load()));
        area.draw_text(&format!("over {}", transport.name()), &text(18, &INK), (52, 12))?;
        let right = position(factor, scenario.heaviest());
        let mut builder = ChartBuilder::on(area);
        builder.margin_top(26).margin_right(16).x_label_area_size(42).y_label_area_size(52);
        let mut chart = builder.build_cartesian_2d(0.0..right * 1.04, 0.0..top)?;
        let plain = |value: &f64| ((value * 1e3).round() / 1e3).to_string();
        // There is no half of a subscriber.
        let whole =
            |value: &f64| if factor == Factor::Size || value.fract() == 0. { plain(value) } else { String::new() };
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().max_light_lines(0).bold_line_style(GRID).axis_style(GRID).set_all_tick_mark_size(3);
        mesh.x_labels(11).y_labels(11).x_label_formatter(&whole).y_label_formatter(&plain);
        mesh.x_desc(if factor == Factor::Size { "KiB in a message" } else { factor.name() }).y_desc("median time, ms");
        mesh.label_style(("sans-serif", 15, &FAINT)).axis_desc_style(("sans-serif", 16, &FAINT)).draw()?;
        for architecture in DRAWN.into_iter().filter(|it| polling || *it != Architecture::Polling) {
            let (series, colour) = (self.series(factor, transport, architecture), colour(architecture));
            let model: Vec<_> = series.iter().filter_map(|it| Some((x(it), it.model_ms?))).collect();
            chart.draw_series(LineSeries::new(model, colour.mix(0.55).stroke_width(2)))?;
            chart.draw_series(
                series.iter().map(|it| PathElement::new([(x(it), it.p25_ms), (x(it), it.p75_ms)], colour)),
            )?;
            // Hybrid's dot is the larger, so it shows as a rim around the arm that it equals.
            let radius = if architecture == Architecture::Hybrid { 6 } else { 4 };
            chart.draw_series(series.iter().map(|it| Circle::new((x(it), it.p50_ms), radius, colour.filled())))?;
        }
        Ok(())
    }
}
