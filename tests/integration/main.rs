//! All integration tests, in one binary because each binary links all of DataFusion.

mod algorithms;
mod architecture;
#[cfg(feature = "cluster")]
mod cluster;
mod common;
mod contrast;
mod contributions;
mod docs;
mod episodes;
mod faults;
mod generators;
mod graphs;
mod hierarchies;
mod host_application;
mod itemsets;
mod library_session;
mod loading;
mod objectives;
mod pattern_matching;
mod program;
mod pushdown;
mod reference;
mod rule_measures;
mod scripts;
mod sequences;
mod significance;
mod spilling;
mod utility;
mod wide_rows;
