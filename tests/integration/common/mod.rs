//! Helpers that the test modules share.

pub mod files;
pub mod memory_pool;
pub mod sql;

use std::time::Duration;

/// Polls `condition` until it is true. Panics after 60 seconds.
pub async fn wait_until(condition: impl Fn() -> bool) {
    let poll_condition = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll_condition)
        .await
        .expect("timed out after 60 seconds waiting for the condition");
}
