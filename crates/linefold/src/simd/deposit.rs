//! The x86 `pdep` instruction, on CPUs where it is fast. It places the low bits of one `u64`, in order,
//! at the positions of the set bits of another.

use fearless_simd::Level;

/// Proof that this CPU has a fast `pdep`. No value of it can be made on any other CPU.
#[derive(Clone, Copy)]
pub(crate) struct BitDeposit {
    #[cfg(target_arch = "x86_64")]
    level: fearless_simd::Avx2,
    #[cfg(not(target_arch = "x86_64"))]
    never: std::convert::Infallible,
}

#[cfg(target_arch = "x86_64")]
impl BitDeposit {
    pub(crate) fn new(level: Level) -> Option<Self> {
        /// Before Zen 3, AMD's and Hygon's CPUs emulate the instruction, at several cycles for each set
        /// bit.
        static IS_QUICK: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            let (vendor, version) =
                (std::arch::x86_64::__cpuid(0).ebx, std::arch::x86_64::__cpuid(1).eax);
            let family = (version >> 8 & 0xF) + (version >> 20 & 0xFF);
            !matches!(&vendor.to_le_bytes(), b"Auth" | b"Hygo") || family >= 0x19
        });
        level.as_avx2().filter(|_| *IS_QUICK).map(|level| Self { level })
    }

    /// Runs `work` in a function that is compiled with the instruction enabled. `work` must be inlined
    /// for that to reach it.
    pub(crate) fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        fearless_simd::Simd::vectorize(self.level, work)
    }

    #[inline(always)]
    pub(crate) fn deposit(self, bits: u64, places: u64) -> u64 {
        fearless_simd::kernel!(
            #[inline(always)]
            fn pdep(avx2: Avx2, bits: u64, places: u64) -> u64 {
                std::arch::x86_64::_pdep_u64(bits, places)
            }
        );
        pdep(self.level, bits, places)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl BitDeposit {
    pub(crate) fn new(_: Level) -> Option<Self> {
        None
    }

    pub(crate) fn enable<R>(self, _: impl FnOnce() -> R) -> R {
        match self.never {}
    }

    pub(crate) fn deposit(self, _: u64, _: u64) -> u64 {
        match self.never {}
    }
}
