//! Computes the vertex positions of a small graph.

use std::collections::VecDeque;
use std::f32::consts::TAU;

use super::drawing::Point;
use crate::render::cell_value::SubgraphEdge;

const ITERATION_COUNT: usize = 300;
/// The distance, in edges, that is assumed between vertices of different components.
const DISCONNECTED_DISTANCE: f32 = 3.0;

/// Returns the position of each vertex, in units of one edge length.
///
/// The method is stress majorization: each step moves one vertex to the weighted mean of the
/// positions at which its distance to another vertex would equal their shortest-path distance. The
/// initial layout is a circle, on which the vertex order of a DFS code keeps neighbors close.
pub(super) fn compute_layout(vertex_count: usize, edges: &[SubgraphEdge]) -> Vec<Point> {
    let distances: Vec<_> =
        (0..vertex_count).map(|source| compute_distances(source, vertex_count, edges)).collect();
    let radius = vertex_count as f32 / 4.0;
    let compute_initial_position = |vertex: usize| {
        let (sine, cosine) = (TAU * vertex as f32 / vertex_count as f32).sin_cos();
        Point::new(radius * cosine, radius * sine)
    };
    let mut positions: Vec<_> = (0..vertex_count).map(compute_initial_position).collect();
    if vertex_count <= 1 {
        return positions;
    }

    for vertex in (0..vertex_count).cycle().take(ITERATION_COUNT * vertex_count) {
        let mut weighted_sum = Point::new(0.0, 0.0);
        let mut total_weight = 0.0;
        for other_vertex in (0..vertex_count).filter(|&other_vertex| other_vertex != vertex) {
            let distance = distances[vertex][other_vertex];
            let ideal_position = positions[other_vertex].move_towards(positions[vertex], distance);
            let weight = distance.powi(-2);
            weighted_sum.x += weight * ideal_position.x;
            weighted_sum.y += weight * ideal_position.y;
            total_weight += weight;
        }
        positions[vertex] =
            Point::new(weighted_sum.x / total_weight, weighted_sum.y / total_weight);
    }
    positions
}

/// Returns the number of edges from `source` to each vertex, by an undirected breadth-first search.
fn compute_distances(source: usize, vertex_count: usize, edges: &[SubgraphEdge]) -> Vec<f32> {
    let mut distances = vec![None; vertex_count];
    let mut queue = VecDeque::from([(source, 0.0)]);
    while let Some((vertex, distance)) = queue.pop_front() {
        if distances[vertex].is_some() {
            continue;
        }
        distances[vertex] = Some(distance);
        for edge in edges {
            if edge.source == vertex {
                queue.push_back((edge.target, distance + 1.0));
            } else if edge.target == vertex {
                queue.push_back((edge.source, distance + 1.0));
            }
        }
    }
    distances.into_iter().map(|distance| distance.unwrap_or(DISCONNECTED_DISTANCE)).collect()
}
