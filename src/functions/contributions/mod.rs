//! Contribution analysis: the segments that explain the change of a metric.

pub mod analyze_contributions;
mod measures;
mod metric_loader;
