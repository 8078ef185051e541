//! SIMD dispatch. Each kernel is generic over [`fearless_simd::Simd`] and compiled for every
//! instruction set; the `scalar` level is the portable fallback.

pub use fearless_simd::Level;

/// The names and levels of the instruction sets that this CPU supports, fastest first.
pub fn detect_simd_levels() -> Vec<(&'static str, Level)> {
    let best_level = Level::new();
    let candidates = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", best_level.as_avx512().map(Level::Avx512)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", best_level.as_avx2().map(Level::Avx2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("sse4.2", best_level.as_sse4_2().map(Level::Sse4_2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best_level.as_neon().map(Level::Neon)),
        ("scalar", Some(Level::fallback())),
    ];
    candidates.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// Evaluates `$body` with the target features of `$simd` enabled. A kernel that is not inlined into
/// its caller must wrap its body in this macro.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
