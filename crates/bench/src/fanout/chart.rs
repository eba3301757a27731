//! The report as a picture.

use super::Report;
use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xb5);
const PEER: RGBColor = RGBColor(0xb4, 0xba, 0xc1);
const WIDTH: u32 = 760;
const BAR: u32 = 24;
const HEADING: u32 = 40;

impl Report {
    /// An SVG with a group of bars for each case. Each group has its own scale, from 0.
    pub fn chart(&self) -> Result<String> {
        let heights: Vec<_> = self.cases.iter().map(|case| HEADING + BAR * case.arms.len() as u32).collect();
        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, (WIDTH, heights.iter().sum::<u32>() + 56)).into_drawing_area();
        page.fill(&WHITE)?;
        let text = |size: u32, side| TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center));
        page.draw_text("Acknowledged deliveries a second", &text(22, HPos::Left), (16, 24))?;
        let mut rest = page.margin(40, 0, 0, 0);
        for (case, height) in self.cases.iter().zip(heights) {
            let (area, below) = rest.split_vertically(height);
            area.draw_text(case.name, &text(18, HPos::Left), (16, HEADING as i32 - 14))?;
            let (most, rows) = (case.arms.iter().map(|arm| arm.per_second).fold(1., f64::max), case.arms.len() as f64);
            let plot = area.margin(HEADING, 0, 170, 100);
            let chart = ChartBuilder::on(&plot).build_cartesian_2d(0.0..most, 0.0..rows)?;
            let bars = chart.plotting_area();
            for (row, arm) in case.arms.iter().enumerate() {
                let (colour, top) = (if row == 0 { OURS } else { PEER }, rows - row as f64);
                bars.draw(&Rectangle::new([(0., top - 0.1), (arm.per_second, top - 0.9)], colour.filled()))?;
                let label = |x, offset, words, side| {
                    EmptyElement::at((x, top - 0.5)) + Text::new(words, (offset, 0), text(16, side))
                };
                bars.draw(&label(0., -8, arm.name.to_owned(), HPos::Right))?;
                bars.draw(&label(arm.per_second, 8, format!("{:.0}k", arm.per_second / 1e3), HPos::Left))?;
            }
            rest = below;
        }
        page.present()?;
        drop((page, rest));
        Ok(svg)
    }
}
