//! Vectors of decimal numbers, read from text, and their exact dot products.

use num_bigint::BigInt;

/// A number has at most this many digits on each side of its point.
pub const MOST_DIGITS: i32 = 150;

/// A product of two entries is at most 10^28, so an `i128` sums 10^10 of them.
const PLANE_DIGITS: i32 = 14;
const RADIX: i64 = 10i64.pow(PLANE_DIGITS as u32);

/// `10^exponent`.
pub fn ten_to(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

/// `0.d_1 d_2 ... * 10^point`, with no zero at either end of its digits.
#[derive(Default)]
struct Number {
    negative: bool,
    digits: Vec<u8>,
    point: i32,
}

impl Number {
    /// Reads `[-]digits[.digits][e[-]digits]`, into this number's buffer.
    fn read(&mut self, text: &str, decimals: Option<u32>) -> Option<()> {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix('-');
        self.negative = unsigned.is_some();
        let mantissa = unsigned.unwrap_or(mantissa);
        let (whole, part) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        self.digits.clear();
        let digits = whole.bytes().chain(part.bytes());
        self.digits.extend(digits.map(|c| c.wrapping_sub(b'0')));
        if self.digits.is_empty() || self.digits.iter().any(|&digit| digit > 9) {
            return None;
        }
        let zeros = self.digits.iter().take_while(|&&digit| digit == 0).count();
        self.digits.drain(..zeros);
        let shift = i16::try_from(whole.len() as i64 - zeros as i64).ok()?;
        self.point = i32::from(exponent.parse::<i16>().ok()?) + i32::from(shift);
        self.trim();
        if let Some(decimals) = decimals {
            self.round(decimals.min(MOST_DIGITS as u32) as i32);
        }
        (self.point <= MOST_DIGITS && -self.lowest() <= MOST_DIGITS).then_some(())
    }

    fn trim(&mut self) {
        while self.digits.pop_if(|digit| *digit == 0).is_some() {}
        if self.digits.is_empty() {
            self.point = 0;
        }
    }

    /// The power of ten of the last digit.
    fn lowest(&self) -> i32 {
        self.point - self.digits.len() as i32
    }

    /// To the nearest, and from halfway to the even neighbour.
    fn round(&mut self, decimals: i32) {
        let Ok(kept) = usize::try_from(self.point + decimals) else {
            self.digits.clear();
            return self.trim();
        };
        let Some(&first) = self.digits.get(kept) else {
            return;
        };
        let odd = kept > 0 && self.digits[kept - 1] % 2 == 1;
        let up = first > 5 || first == 5 && (odd || self.digits.len() > kept + 1);
        self.digits.truncate(kept);
        if up {
            while self.digits.pop_if(|digit| *digit == 9).is_some() {}
            match self.digits.last_mut() {
                Some(last) => *last += 1,
                None => (self.digits, self.point) = (vec![1], self.point + 1),
            }
        }
        self.trim();
    }
}

/// `values * 10^exponent`, for values below [`RADIX`].
#[derive(Clone)]
struct Plane {
    exponent: i32,
    values: Vec<i64>,
}

/// A vector of decimal numbers, as a sum of planes of machine words. Most need one plane.
#[derive(Clone)]
pub struct Decimals {
    planes: Vec<Plane>,
    len: usize,
    /// How many entries were read as 0, and how many as 1.
    counts: [usize; 2],
}

impl Decimals {
    /// Reads numbers with a space between each two, rounded to `decimals` if that is given.
    /// An error is the position of one that is no number, or has over [`MOST_DIGITS`].
    pub fn parse(text: &str, decimals: Option<u32>) -> Result<Self, usize> {
        let (mut number, mut len, mut counts) = (Number::default(), 0, [0; 2]);
        let (mut lowest, mut highest) = (0, 0);
        for cell in text.split(' ') {
            number.read(cell, decimals).ok_or(len)?;
            (lowest, highest) = (lowest.min(number.lowest()), highest.max(number.point));
            counts[0] += usize::from(number.digits.is_empty());
            counts[1] += usize::from(number.digits == [1] && number.point == 1 && !number.negative);
            len += 1;
        }
        let plane = |exponent| Plane {
            exponent,
            values: vec![0; len],
        };
        let exponents = (lowest..highest).step_by(PLANE_DIGITS as usize);
        let mut planes: Vec<_> = exponents.map(plane).collect();
        for (row, cell) in text.split(' ').enumerate() {
            number.read(cell, decimals).ok_or(row)?;
            let sign = if number.negative { -1 } else { 1 };
            for (place, &digit) in (number.lowest() - lowest..).zip(number.digits.iter().rev()) {
                planes[(place / PLANE_DIGITS) as usize].values[row] +=
                    sign * i64::from(digit) * 10i64.pow((place % PLANE_DIGITS) as u32);
            }
        }
        Ok(Self {
            planes,
            len,
            counts,
        })
    }

    /// The number of entries.
    pub fn rows(&self) -> usize {
        self.len
    }

    /// How many entries were read as 0, and how many as 1.
    pub fn zeros_and_ones(&self) -> [usize; 2] {
        self.counts
    }

    /// No entry has more decimals.
    pub fn decimals(&self) -> u32 {
        let lowest = self.planes.iter().map(|plane| plane.exponent).min();
        lowest.unwrap_or(0).min(0).unsigned_abs()
    }

    /// `self - other`.
    pub fn minus(mut self, mut other: Self) -> Self {
        assert_eq!(self.len, other.len);
        let values = other.planes.iter_mut().flat_map(|plane| &mut plane.values);
        values.for_each(|value| *value = -*value);
        self.planes.append(&mut other.planes);
        self
    }

    fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = [&'a Plane; 2]> {
        assert_eq!(self.len, other.len);
        let with = |x| other.planes.iter().map(move |y| [x, y]);
        self.planes.iter().flat_map(with)
    }

    /// The product, entry by entry.
    pub fn times(&self, other: &Self) -> Self {
        let halves = self.pairs(other).flat_map(|[x, y]| {
            let split = |p: i128| ((p % RADIX as i128) as i64, (p / RADIX as i128) as i64);
            let (low, high) = products(x, y).map(split).unzip();
            [(low, 0), (high, PLANE_DIGITS)].map(|(values, shift)| Plane {
                exponent: x.exponent + y.exponent + shift,
                values,
            })
        });
        let needed = |plane: &Plane| plane.values.iter().any(|&value| value != 0);
        Self {
            planes: halves.filter(needed).collect(),
            ..*self
        }
    }

    /// The dot product times `10^decimals`, which are at least the two vectors' together.
    pub fn dot(&self, other: &Self, decimals: u32) -> BigInt {
        let term = |[x, y]: [&Plane; 2]| {
            let shift = decimals.checked_add_signed(x.exponent + y.exponent);
            products(x, y).sum::<i128>() * ten_to(shift.expect("the product is whole"))
        };
        self.pairs(other).map(term).sum()
    }
}

fn products<'a>(x: &'a Plane, y: &'a Plane) -> impl Iterator<Item = i128> {
    let pairs = x.values.iter().zip(&y.values);
    pairs.map(|(&x, &y)| i128::from(x) * i128::from(y))
}
