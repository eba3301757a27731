//! Draws boxes from the top down, each below those that it follows: a plan, a run, or a group's tree.

use super::{widgets::Tone, widgets::empty, wording::clipped};
use crate::limits;
use maud::{Markup, html};

const WIDTH: usize = 180;
/// The characters that fit in a box.
const CHARS: usize = 22;
const LINE: usize = 18;
const TAG: usize = 26;
/// Between two boxes side by side, and the width of the lane in which an arrow passes a row.
const GAP: usize = 20;
/// Between two rows.
const DROP: usize = 44;

pub(super) struct Shape {
    pub(super) title: String,
    pub(super) lines: Vec<String>,
    pub(super) tone: Tone,
    /// Hang below it, in dashed outlines.
    pub(super) tags: Vec<(Tone, String)>,
    /// The places of the shapes that it follows, which come before it.
    pub(super) after: Vec<usize>,
}

impl Shape {
    fn height(&self) -> usize {
        36 + self.lines.len() * LINE + self.tags.len() * TAG
    }
}

/// Where everything stands.
struct Layout {
    /// The row of each shape.
    depths: Vec<usize>,
    rows: Vec<Row>,
}

#[derive(Default)]
struct Row {
    top: usize,
    height: usize,
    /// The middle of each shape in the row, and of the lane for each earlier one whose arrows pass it.
    middles: Vec<(usize, usize)>,
}

impl Layout {
    fn of(shapes: &[Shape]) -> (Self, (usize, usize)) {
        let mut depths: Vec<usize> = Vec::new();
        let mut reach = vec![0; shapes.len()];
        for shape in shapes {
            let depth = shape.after.iter().map(|&earlier| depths[earlier] + 1).max().unwrap_or(0);
            shape.after.iter().for_each(|&earlier| reach[earlier] = depth.max(reach[earlier]));
            depths.push(depth);
        }
        let members = |row| {
            (0..shapes.len())
                .filter(|&it| depths[it] == row || (depths[it] < row && row < reach[it]))
                .collect::<Vec<_>>()
        };
        let span = |place: usize, row| if depths[place] == row { WIDTH + GAP } else { GAP };
        let breadth = |row| members(row).iter().map(|&place| span(place, row)).sum::<usize>();
        let count = depths.iter().max().map_or(0, |deepest| deepest + 1);
        let width = (0..count).map(breadth).max().unwrap_or(0);

        let (mut rows, mut top): (Vec<Row>, _) = (Vec::new(), GAP / 2);
        for number in 0..count {
            // Each goes below the middle of what leads to it, so that few arrows cross.
            let above = |place: usize| rows.last().map_or(0, |row| row.middle(place));
            let mut places = members(number);
            places.sort_by_key(|&place| match &shapes[place].after {
                after if depths[place] == number => {
                    after.iter().map(|&it| above(it)).sum::<usize>() / after.len().max(1)
                }
                _ => above(place),
            });
            let (mut row, mut left) = (Row { top, ..Row::default() }, (width - breadth(number)) / 2);
            for place in places {
                row.middles.push((place, left + span(place, number) / 2));
                row.height = row.height.max(if depths[place] == number { shapes[place].height() } else { 0 });
                left += span(place, number);
            }
            top += row.height + DROP;
            rows.push(row);
        }
        (Self { depths, rows }, (width, top + GAP / 2 - DROP))
    }

    /// The path from the foot of one shape to the head of another.
    fn arrow(&self, from: usize, height: usize, to: usize) -> String {
        let rows = &self.rows[self.depths[from]..=self.depths[to]];
        let mut path = format!("M{} {}", rows[0].middle(from), rows[0].top + height);
        for (step, [row, next]) in rows.array_windows().enumerate() {
            let (x, y) = (row.middle(from), row.top + row.height);
            let end = next.middle(if step + 2 == rows.len() { to } else { from });
            let (half, head) = (y + DROP / 2, next.top - 8);
            path += &format!("V{y}C{x} {half} {end} {} {end} {head}v7", half - 8);
        }
        path
    }
}

impl Row {
    fn middle(&self, place: usize) -> usize {
        self.middles.iter().find(|(member, _)| *member == place).map_or(0, |(_, middle)| *middle)
    }
}

pub(super) fn draw(label: &str, shapes: &[Shape]) -> Markup {
    if shapes.is_empty() || shapes.len() > limits::DRAWN_SHAPES {
        return empty(&format!("Only from 1 to {} boxes are drawn.", limits::DRAWN_SHAPES), html! {});
    }
    let (layout, (width, height)) = Layout::of(shapes);
    html! {
        div.card.diagram {
            svg role="group" aria-label=(label) .wide[width > 3 * (WIDTH + GAP)] width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } {
                marker #arrowhead viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0L8 4L0 8z" {}
                }
                @for (place, shape) in shapes.iter().enumerate() {
                    @for &earlier in &shape.after {
                        path.arrow marker-end="url(#arrowhead)" d=(layout.arrow(earlier, shapes[earlier].height(), place)) {}
                    }
                    @let row = &layout.rows[layout.depths[place]];
                    g transform={ "translate(" (row.middle(place) - WIDTH / 2) " " (row.top) ")" } { (outline(shape)) }
                }
            }
        }
    }
}

fn outline(shape: &Shape) -> Markup {
    let text = |class, y: usize, text: &str| {
        html! { text class=(class) x=(WIDTH / 2) y=(y) { (clipped(text, CHARS)) @if text.chars().count() > CHARS { title { (text) } } } }
    };
    let foot = 36 + shape.lines.len() * LINE;
    html! {
        g.shape.(shape.tone.class()) {
            rect width=(WIDTH) height=(foot) rx="8" {}
            (text("title", 23, &shape.title))
            @for (index, line) in shape.lines.iter().enumerate() { (text("line", 23 + (index + 1) * LINE, line)) }
        }
        @for (index, (tone, tag)) in shape.tags.iter().enumerate() {
            g.tag.(tone.class()) {
                rect x="8" y=(foot + index * TAG + 4) width=(WIDTH - 16) height=(TAG - 4) rx="11" {}
                (text("line", foot + index * TAG + 19, tag))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_that_passes_a_row_has_a_lane_beside_its_boxes() {
        let shape = |after: &[usize]| Shape {
            title: String::new(),
            lines: Vec::new(),
            tone: Tone::Plain,
            tags: Vec::new(),
            after: after.to_vec(),
        };
        let (layout, (width, _)) = Layout::of(&[shape(&[]), shape(&[0]), shape(&[0]), shape(&[0, 1])]);
        assert_eq!((&*layout.depths, width), (&[0, 1, 1, 2][..], 2 * WIDTH + 3 * GAP));
        let [lane, one, other] = [0, 1, 2].map(|place| layout.rows[1].middle(place));
        assert!(one.abs_diff(other) > WIDTH && lane.abs_diff(one).min(lane.abs_diff(other)) > WIDTH / 2);
    }
}
