//! Object stores other than the local file system.

mod s3;
mod versioned_store;

pub use s3::S3StoreRegistry;
