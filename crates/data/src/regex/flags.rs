use std::ops::{BitOr, BitOrAssign};

/// Python's flags, with its numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

const NAMES: [(char, &str, Flags); 7] = [
    ('i', "IGNORECASE", Flags::IGNORECASE),
    ('L', "LOCALE", Flags::LOCALE),
    ('m', "MULTILINE", Flags::MULTILINE),
    ('s', "DOTALL", Flags::DOTALL),
    ('u', "UNICODE", Flags::UNICODE),
    ('x', "VERBOSE", Flags::VERBOSE),
    ('a', "ASCII", Flags::ASCII),
];

impl Flags {
    pub const NONE: Self = Self(0);
    pub const IGNORECASE: Self = Self(2);
    /// Changes nothing: in a UTF-8 locale, only ASCII bytes are letters.
    const LOCALE: Self = Self(4);
    pub const MULTILINE: Self = Self(8);
    pub const DOTALL: Self = Self(16);
    pub const UNICODE: Self = Self(32);
    pub const VERBOSE: Self = Self(64);
    pub const ASCII: Self = Self(256);

    /// Python's number for some flags, unless it has a bit that means nothing.
    pub fn from_bits(bits: i64) -> Option<Self> {
        let all = NAMES.iter().fold(0, |all, (.., flag)| all | flag.0);
        u16::try_from(bits).ok().filter(|bits| bits & !all == 0).map(Self)
    }

    /// The flag with a name such as `MULTILINE` or `M`, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        let is = |spelling: &str| spelling.eq_ignore_ascii_case(name);
        let found = NAMES.iter().find(|(letter, long, _)| is(long) || is(letter.encode_utf8(&mut [0; 4])));
        found.map(|(.., flag)| *flag).or(is("NOFLAG").then_some(Self::NONE))
    }

    /// These flags if the condition holds, and none otherwise.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub(super) fn from_letter(letter: char) -> Option<Self> {
        NAMES.iter().find(|(known, ..)| *known == letter).map(|(.., flag)| *flag)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
