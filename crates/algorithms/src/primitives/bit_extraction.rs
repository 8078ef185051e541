//! Packs the bits of a word that a mask selects, and the lanes of a vector that a mask selects.

use fearless_simd::prelude::*;
use fearless_simd::{Level, i32x8, mask32x8};

use super::bits::WordBitIter;

/// Whether `level` has a `pext` instruction that takes constant time.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn has_fast_extraction(level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return level.as_avx2().is_some() && !*x86::IS_PEXT_MICROCODED;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// For each of `words`, moves the bits that are set in `mask` to the low end, in order. `use_pext`
/// is the result of [`has_fast_extraction`].
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn extract_bits<S: Simd, const N: usize>(
    simd: S,
    use_pext: bool,
    words: [u64; N],
    mask: u64,
) -> [u64; N] {
    let mut output = [0; N];
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2().filter(|_| use_pext) {
        for index in 0..N {
            output[index] = x86::extract_bits(avx2, words[index], mask);
        }
        return output;
    }
    for (output_bit, input_bit) in WordBitIter(mask).enumerate() {
        for index in 0..N {
            output[index] |= (words[index] >> input_bit & 1) << output_bit;
        }
    }
    output
}

/// Moves the `lanes` that are set in `mask` to the front, in order. The other lanes of the result
/// are unspecified.
#[inline(always)]
pub fn extract_lanes<S: Simd>(simd: S, lanes: [i32; 8], mask: u8) -> [i32; 8] {
    // On x86, `compress` converts the mask to a vector and back, which doubles the time.
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return x86::extract_lanes(avx2, lanes, mask);
    }
    i32x8::load_array(simd, lanes).compress(mask32x8::from_bitmask(simd, mask.into())).to_array()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__cpuid, _mm256_permutevar8x32_epi32, _pext_u64};
    use std::sync::LazyLock;

    use fearless_simd::i32x8;
    use fearless_simd::prelude::*;

    /// AMD processors before Zen 3 (family 0x19) take several cycles for each bit of the mask. All
    /// have the base family 0xf, which no Intel processor with AVX2 has.
    pub static IS_PEXT_MICROCODED: LazyLock<bool> = LazyLock::new(|| {
        let signature = __cpuid(1).eax;
        let base_family = signature >> 8 & 0xf;
        let extended_family = signature >> 20 & 0xff;
        base_family == 0xf && extended_family > 0 && base_family + extended_family < 0x19
    });

    #[repr(align(64))]
    struct PermutationTable([[i32; 8]; 256]);

    /// For each mask, the indices of its set bits.
    static PERMUTATIONS: PermutationTable = {
        let mut table = [[0; 8]; 256];
        let mut mask = 0usize;
        while mask < table.len() {
            let mut remaining_mask = mask;
            while remaining_mask != 0 {
                let lane = (mask ^ remaining_mask).count_ones() as usize;
                table[mask][lane] = remaining_mask.trailing_zeros() as i32;
                remaining_mask &= remaining_mask - 1;
            }
            mask += 1;
        }
        PermutationTable(table)
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn extract_bits(avx2: Avx2, word: u64, mask: u64) -> u64 {
            _pext_u64(word, mask)
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn extract_lanes(avx2: Avx2, lanes: [i32; 8], mask: u8) -> [i32; 8] {
            let lanes = i32x8::load_array(avx2, lanes);
            let indices = i32x8::load_array_ref(avx2, &PERMUTATIONS.0[usize::from(mask)]);
            let permuted: i32x8<_> =
                _mm256_permutevar8x32_epi32(lanes.into(), indices.into()).simd_into(avx2);
            permuted.to_array()
        }
    );
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::primitives::simd::detect_simd_levels;

    #[test]
    fn extracted_bits_equal_the_scalar_result() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for (name, level) in detect_simd_levels() {
            let actual =
                dispatch!(level, simd => extract_bits(simd, true, [0b1001_0110], 0b1100_0011));
            assert_eq!(actual, [0b1010], "level {name}");
            for mask in [0, u64::MAX, 1 << 63, rng.u64(..), rng.u64(..) & rng.u64(..)] {
                let words = [rng.u64(..), u64::MAX];
                let [actual, expected] = [true, false].map(
                    |use_pext| dispatch!(level, simd => extract_bits(simd, use_pext, words, mask)),
                );
                assert_eq!(actual, expected, "level {name}, mask {mask:#x}");
            }
        }
    }

    #[test]
    fn extracted_lanes_equal_the_scalar_result() {
        let lanes = [-7, -1, 0, 3, 5, 8, 13, i32::MAX];
        for (name, level) in detect_simd_levels() {
            for mask in 0..=u8::MAX {
                let expected: Vec<_> = WordBitIter(mask.into()).map(|lane| lanes[lane]).collect();
                let actual = dispatch!(level, simd => extract_lanes(simd, lanes, mask));
                assert_eq!(actual[..expected.len()], expected, "level {name}, mask {mask:#x}");
            }
        }
    }
}
