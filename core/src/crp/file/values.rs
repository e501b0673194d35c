//! Whether numbers are bits, signs or measurements.

/// The most responses, over columns and repeats, that one challenge may have.
pub const MAX_RESPONSES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Bits,
    /// +1 is bit 0, and −1 is bit 1.
    Signs,
    Real,
}

impl Coding {
    #[inline]
    pub fn bit(self, value: f64) -> Option<u8> {
        let (zero, one) = if self == Self::Signs { (1.0, -1.0) } else { (0.0, 1.0) };
        ((value == zero) | (value == one)).then_some(u8::from(value == one))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bits => "0/1",
            Self::Signs => "±1 (+1 is bit 0)",
            Self::Real => "real numbers",
        }
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::Bits => "0 or 1",
            Self::Signs => "+1 or -1",
            Self::Real => "a finite number",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub zeros: usize,
    pub ones: usize,
    pub minus_ones: usize,
    pub others: usize,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.zeros += usize::from(value == 0.0);
        self.ones += usize::from(value == 1.0);
        self.minus_ones += usize::from(value == -1.0);
        self.others += usize::from((value != 0.0) & (value.abs() != 1.0));
    }

    /// Counts bytes far more quickly than [`Self::add`]. Only a `signed` one can be −1.
    pub fn of_bytes(values: &[i8], signed: bool) -> Self {
        let count = |wanted| {
            let part =
                |part: &[i8]| part.iter().map(|&value| u8::from(value == wanted)).sum::<u8>();
            values.chunks(224).map(|chunk| usize::from(part(chunk))).sum()
        };
        let [zeros, ones, minus_ones] = [count(0), count(1), if signed { count(-1) } else { 0 }];
        Self { zeros, ones, minus_ones, others: values.len() - zeros - ones - minus_ones }
    }

    /// What most of the values are, so that a stray one is reported and does not turn bits into
    /// measurements. `None` if they are all 1.
    pub fn coding(self) -> Option<Coding> {
        let total = self.zeros + self.ones + self.minus_ones + self.others;
        if self.others * 2 > total || (self.others >= 3 && self.others * 20 > total) {
            Some(Coding::Real)
        } else if self.minus_ones > self.zeros {
            Some(Coding::Signs)
        } else {
            (self.zeros > 0).then_some(Coding::Bits)
        }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.zeros += more.zeros;
        self.ones += more.ones;
        self.minus_ones += more.minus_ones;
        self.others += more.others;
    }
}

impl FromIterator<f64> for Tally {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut tally = Self::default();
        values.into_iter().for_each(|value| tally.add(value));
        tally
    }
}
