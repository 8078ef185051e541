//! Fits the layouts of several graphs into cards of one size.

use std::f32::consts::PI;

use super::drawing::{ARROWHEAD_LENGTH, Point};

/// The distance from the outermost vertices to the border, which leaves room for a self-loop.
const MARGIN: f32 = 26.0;
const MIN_CARD_WIDTH: f32 = 200.0;
/// Cards grow up to this width to keep all edges at `MIN_EDGE_LENGTH`.
const MAX_CARD_WIDTH: f32 = 560.0;
const CARD_WIDTH_STEP: f32 = 20.0;
const MAX_HEIGHT_TO_WIDTH_RATIO: f32 = 0.8;
/// The length at which the dash pattern of an edge is still recognizable.
const MIN_EDGE_LENGTH: f32 = 38.0;
const MAX_EDGE_LENGTH: f32 = 56.0;
/// The number of equal steps into which half a turn is divided.
const ROTATION_COUNT: u8 = 90;

#[derive(Clone, Copy)]
pub(super) struct CardSize {
    pub width: f32,
    pub height: f32,
    /// `MIN_EDGE_LENGTH`, plus the length of an arrowhead if the edges have one.
    min_edge_length: f32,
}

impl CardSize {
    /// Returns the smallest size at which all `layouts` are legible.
    pub fn from_layouts<'a>(
        layouts: impl Iterator<Item = &'a [Point]> + Clone,
        is_directed: bool,
    ) -> Self {
        let min_edge_length = MIN_EDGE_LENGTH + if is_directed { ARROWHEAD_LENGTH } else { 0.0 };
        let mut width = MIN_CARD_WIDTH;
        loop {
            let size = Self { width, height: MAX_HEIGHT_TO_WIDTH_RATIO * width, min_edge_length };
            let fits: Vec<_> = layouts.clone().map(|layout| find_best_fit(layout, size)).collect();
            if width >= MAX_CARD_WIDTH || fits.iter().all(|fit| fit.edge_length >= min_edge_length)
            {
                let used_height = fits.iter().map(Fit::compute_height).fold(0.0, f32::max);
                return Self { height: (used_height + 2.0 * MARGIN).ceil(), ..size };
            }
            width += CARD_WIDTH_STEP;
        }
    }
}

/// A graph layout in the coordinates of its card.
pub(super) struct CardLayout {
    pub positions: Vec<Point>,
    pub vertex_radius: f32,
}

impl CardLayout {
    /// Rotates, scales and centers `positions`, which are in units of one edge length.
    pub fn new(positions: &[Point], size: CardSize) -> Self {
        let fit = find_best_fit(positions, size);
        let transform_point = |position: &Point| Point {
            x: size.width / 2.0 + fit.edge_length * (position.x - fit.center.x),
            y: size.height / 2.0 + fit.edge_length * (position.y - fit.center.y),
        };
        Self {
            positions: fit.positions.iter().map(transform_point).collect(),
            vertex_radius: (fit.edge_length / 3.7).clamp(4.0, 12.0),
        }
    }
}

/// A rotated layout, with the edge length at which it fits into a card.
struct Fit {
    positions: Vec<Point>,
    center: Point,
    /// The height of the bounding box, in units of one edge length.
    vertical_extent: f32,
    edge_length: f32,
}

impl Fit {
    fn new(positions: &[Point], angle: f32, size: CardSize) -> Self {
        let (sine, cosine) = angle.sin_cos();
        let rotate_point = |point: &Point| {
            Point::new(cosine * point.x - sine * point.y, sine * point.x + cosine * point.y)
        };
        let positions: Vec<_> = positions.iter().map(rotate_point).collect();
        let mut min = Point::new(f32::MAX, f32::MAX);
        let mut max = Point::new(f32::MIN, f32::MIN);
        for position in &positions {
            min = Point::new(min.x.min(position.x), min.y.min(position.y));
            max = Point::new(max.x.max(position.x), max.y.max(position.y));
        }
        Self {
            positions,
            center: Point::new((min.x + max.x) / 2.0, (min.y + max.y) / 2.0),
            vertical_extent: max.y - min.y,
            edge_length: MAX_EDGE_LENGTH
                .min((size.width - 2.0 * MARGIN) / (max.x - min.x))
                .min((size.height - 2.0 * MARGIN) / (max.y - min.y)),
        }
    }

    fn compute_height(&self) -> f32 {
        self.edge_length * self.vertical_extent
    }
}

/// Returns the rotation with the least height among those that reach `size.min_edge_length`, or
/// else the rotation with the longest edges.
fn find_best_fit(positions: &[Point], size: CardSize) -> Fit {
    let compute_quality =
        |fit: &Fit| (fit.edge_length.min(size.min_edge_length), -fit.vertical_extent);
    (1..ROTATION_COUNT)
        .map(|step| Fit::new(positions, PI * f32::from(step) / f32::from(ROTATION_COUNT), size))
        .fold(Fit::new(positions, 0.0, size), |best, fit| {
            if compute_quality(&fit) > compute_quality(&best) { fit } else { best }
        })
}
