//! The kernels, and the one place that picks among them.

#[cfg(target_arch = "x86_64")]
mod float;
mod integer;
mod lanes;
mod portable;
pub(crate) mod products;
pub(crate) mod streams;
pub(crate) mod transform;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::{
    Automorphism, Digits, Generator, Inputs, Modulus, Ntt, Panel, Seed, SwitchKey, ntt_primes,
};
use integer::Shoup;
use lanes::{Arithmetic, Task};
use portable::Portable;
use std::sync::OnceLock;

/// The values of `PACKFED_SIMD`, slowest first.
const NAMES: [&str; 4] = ["portable", "avx2", "avx512", "ifma"];

/// One way to run the arithmetic on this processor. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel(Instructions);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instructions {
    Portable,
    #[cfg(test)]
    IfmaModel,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Ifma(x86::Ifma),
}

impl Kernel {
    const PORTABLE: Self = Self(Instructions::Portable);

    /// The kernels that this processor runs, slowest first.
    pub fn available() -> Vec<Self> {
        let found = [
            Some(Instructions::Portable),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Instructions::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Instructions::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Ifma::detect().map(Instructions::Ifma),
        ];
        found.into_iter().flatten().map(Self).collect()
    }

    /// The fastest kernel that `PACKFED_SIMD` allows, checked against the portable one.
    pub fn chosen() -> Result<Self, String> {
        static CHOSEN: OnceLock<Result<Kernel, String>> = OnceLock::new();
        let cap = || std::env::var("PACKFED_SIMD").unwrap_or_default();
        CHOSEN.get_or_init(|| Self::choose(cap().trim())).clone()
    }

    /// [`Self::chosen`], for callers who have already reported its error.
    pub fn best() -> Self {
        Self::chosen().unwrap_or(Self::PORTABLE)
    }

    fn choose(cap: &str) -> Result<Self, String> {
        let rank = |name: &str| {
            NAMES
                .iter()
                .position(|known| known.eq_ignore_ascii_case(name))
        };
        let limit = if cap.is_empty() {
            Some(NAMES.len())
        } else {
            rank(cap)
        };
        if limit.is_none() {
            return Err(format!(
                "PACKFED_SIMD is {cap:?}; set it to portable, avx2 or avx512, or unset it"
            ));
        }
        let allowed = Self::available()
            .into_iter()
            .rfind(|kernel| rank(kernel.name()) <= limit);
        let kernel = allowed.unwrap_or(Self::PORTABLE);
        if kernel.probe() != Self::PORTABLE.probe() {
            let name = kernel.name();
            return Err(format!(
                "the {name} kernel computes wrongly on this processor; set PACKFED_SIMD=portable"
            ));
        }
        Ok(kernel)
    }

    /// The results of a fixed computation that uses every instruction of the kernel.
    fn probe(self) -> [Vec<u64>; 3] {
        const DEGREE: usize = 1024;
        let prime = ntt_primes(crate::MAX_BITS)
            .next()
            .expect("there are such primes");
        let modulus = Modulus::with_kernel(prime, self);
        let ntt = Ntt::new(modulus, DEGREE);
        let mut x = vec![0; DEGREE];
        Generator::new(&Seed::from([0; 32])).uniform(modulus, &mut x);
        let (mut forward, mut products) = (x.clone(), x.clone());
        ntt.forward(&mut forward);
        modulus.add_products(&mut products, &[[&x[..], &forward[..]]; 9]);
        let mut panel = Panel::new(modulus, DEGREE, 1, 2);
        (0..2).for_each(|column| panel.set(0, column, &x));
        let (map, pairs) = (Automorphism::new(DEGREE, 77), [[&forward[..]; 2]; 2]);
        let digits = Digits {
            b: &forward,
            a: &forward,
            factor: 3,
            digits: vec![&forward],
        };
        let keys = [SwitchKey::Identity, SwitchKey::Galois(&map, &panel)];
        for inputs in [Inputs::Stored(&pairs), Inputs::Switched(&digits, &keys)] {
            panel.add_product(&mut [[&mut products, &mut x]], &[inputs]);
        }
        digits.add_image(modulus, keys[1], [&mut products, &mut x]);
        ntt.inverse(&mut x);
        [forward, products, x]
    }

    /// `portable`, `avx2`, `avx512` or `ifma`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Instructions::Portable => NAMES[0],
            #[cfg(test)]
            Instructions::IfmaModel => "ifma model",
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2(_) => NAMES[1],
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512(_) => NAMES[2],
            #[cfg(target_arch = "x86_64")]
            Instructions::Ifma(_) => NAMES[3],
        }
    }

    pub(crate) fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            Instructions::Portable => task.run::<Shoup<Portable<1>>>(Portable),
            #[cfg(test)]
            Instructions::IfmaModel => task.run::<Shoup<Portable<8>>>(Portable),
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2(registers) => registers.run(task),
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512(registers) => registers.run(task),
            #[cfg(target_arch = "x86_64")]
            Instructions::Ifma(registers) => registers.run(task),
        }
    }

    /// Runs plain loops, which the compiler vectorises with this kernel's instructions if the
    /// closure is marked `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorised<T>(self, loops: impl FnOnce() -> T) -> T {
        struct Loops<F>(F);
        impl<T, F: FnOnce() -> T> Task for Loops<F> {
            type Output = T;
            #[inline(always)]
            fn run<A: Arithmetic>(self, _: A::Registers) -> T {
                self.0()
            }
        }
        self.run(Loops(loops))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_of_the_ifma_lanes_equals_the_portable_kernel() {
        assert_eq!(
            Kernel(Instructions::IfmaModel).probe(),
            Kernel::PORTABLE.probe()
        );
    }

    #[test]
    fn a_cap_is_obeyed_and_an_unknown_one_refused() {
        assert_eq!(Kernel::choose("portable"), Ok(Kernel::PORTABLE));
        assert_eq!(Kernel::choose("").ok(), Kernel::available().pop());
        assert!(["portable", "avx2"].contains(&Kernel::choose("AVX2").unwrap().name()));
        assert_ne!(Kernel::choose("avx512").unwrap().name(), "ifma");
        assert!(Kernel::choose("sse").unwrap_err().contains("PACKFED_SIMD"));
    }
}
