//! The session configuration options with the prefix `mining.`.

use std::any::Any;
use std::str::FromStr;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, config_datafusion_err, config_err};
use datafusion_mining_algorithms::primitives::simd::{Level, detect_simd_levels};

use super::suggestion::format_suggestion;

const PUSHDOWN_KEY: &str = "pushdown";
const BROADCAST_BYTES_KEY: &str = "broadcast_bytes";
const SIMD_KEY: &str = "simd";

/// The value of `mining.simd` that selects the fastest instruction set of the CPU.
const AUTO_SIMD_NAME: &str = "auto";

/// The values of the options `mining.*`, as an extension of DataFusion's `ConfigOptions`.
#[derive(Clone, Debug)]
pub struct MiningOptions {
    /// Whether the optimizer pushes filters and top-k limits into the search.
    pub pushdown: bool,
    /// The input size in bytes from which a cluster partitions baskets instead of broadcasting
    /// them.
    pub broadcast_bytes: usize,
    /// The value of `mining.simd`.
    simd_name: &'static str,
    simd_level: Level,
}

impl Default for MiningOptions {
    fn default() -> Self {
        Self {
            pushdown: true,
            broadcast_bytes: 256 << 20,
            simd_name: AUTO_SIMD_NAME,
            simd_level: Level::new(),
        }
    }
}

impl MiningOptions {
    /// Returns the mining options in `options`, or the defaults if the extension is not registered.
    pub fn from_config(options: &ConfigOptions) -> Self {
        options.extensions.get::<Self>().cloned().unwrap_or_default()
    }

    /// The instruction set that `mining.simd` selects.
    pub fn simd_level(&self) -> Level {
        self.simd_level
    }

    /// Sets `mining.simd`. Returns an error if the CPU lacks the instruction set `requested_name`.
    fn set_simd(&mut self, requested_name: &str) -> Result<()> {
        let mut levels = detect_simd_levels();
        levels.insert(0, (AUTO_SIMD_NAME, Level::new()));
        let Some(&(name, level)) = levels.iter().find(|(name, _)| *name == requested_name) else {
            let names: Vec<_> = levels.iter().map(|&(name, _)| name).collect();
            return config_err!(
                "mining.simd must be one of {} on this CPU, not {requested_name}",
                names.join(", ")
            );
        };
        self.simd_name = name;
        self.simd_level = level;
        Ok(())
    }
}

/// Parses the `value` of the option `key`. `expected` describes the valid values in the error.
fn parse_value<T: FromStr>(key: &str, value: &str, expected: &str) -> Result<T> {
    value
        .parse()
        .map_err(|_| config_datafusion_err!("mining.{key} must be {expected}, not {value}"))
}

impl ConfigExtension for MiningOptions {
    const PREFIX: &'static str = "mining";
}

// UPSTREAM(datafusion): `extensions_options!` lists the keys without their prefix, which breaks
// `SHOW`.
impl ExtensionOptions for MiningOptions {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let value = value.to_lowercase();
        match key {
            PUSHDOWN_KEY => self.pushdown = parse_value(key, &value, "true or false")?,
            BROADCAST_BYTES_KEY => {
                self.broadcast_bytes = parse_value(key, &value, "a number of bytes")?
            }
            SIMD_KEY => self.set_simd(&value)?,
            _ => {
                let known_keys = [PUSHDOWN_KEY, BROADCAST_BYTES_KEY, SIMD_KEY];
                let suggestion = format_suggestion(key, known_keys.into_iter());
                return config_err!("there is no setting mining.{key}{suggestion}");
            }
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let create_entry = |key: &str, value: String, description| ConfigEntry {
            key: format!("{}.{key}", Self::PREFIX),
            value: Some(value),
            description,
        };
        vec![
            create_entry(
                PUSHDOWN_KEY,
                self.pushdown.to_string(),
                "Push WHERE and ORDER BY ... LIMIT into the search",
            ),
            create_entry(
                BROADCAST_BYTES_KEY,
                self.broadcast_bytes.to_string(),
                "On a cluster, baskets above this size are partitioned, not broadcast to every task",
            ),
            create_entry(
                SIMD_KEY,
                self.simd_name.into(),
                "SIMD instruction set: auto, avx512, avx2, sse4.2, neon or scalar",
            ),
        ]
    }
}
