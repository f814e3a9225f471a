//! Software scoreboard annotations.

/// Where an instruction executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pipe {
    /// The in-order float pipe; on a target without split pipes, the only in-order pipe.
    Float,
    /// The in-order integer pipe.
    Int,
    /// A shared function, the matrix engine or the maths unit: it needs a token.
    OutOfOrder,
    /// Nowhere: `sync` and `nop` do not count towards any distance.
    None,
    /// From Xe2 on, what gives an `f64`.
    Long,
    /// From Xe2 on, the maths unit.
    Math,
    /// What writes `s0`.
    Scalar,
}

impl Pipe {
    /// The in-order pipes, each with its name in a wait.
    pub const IN_ORDER: [(Self, WaitPipe); 5] = [
        (Self::Float, WaitPipe::Float),
        (Self::Int, WaitPipe::Int),
        (Self::Long, WaitPipe::Long),
        (Self::Math, WaitPipe::Math),
        (Self::Scalar, WaitPipe::Scalar),
    ];

    /// How many later instructions of this pipe it takes for one to be surely complete.
    pub const fn depth(self, target: crate::Target) -> u8 {
        match self {
            Self::Long => 14,
            Self::Math => 17,
            _ => target.facts().pipe_depth,
        }
    }
}

/// The pipe in which a distance is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitPipe {
    /// `@n`: see [`Inst::implied_wait_pipe`](crate::Inst::implied_wait_pipe).
    Implied,
    /// `A@n`: each in-order pipe.
    All,
    /// `F@n`.
    Float,
    /// `I@n`.
    Int,
    /// `L@n`: the pipe of `f64`.
    Long,
    /// `M@n`.
    Math,
    /// `S@n`.
    Scalar,
}

impl WaitPipe {
    /// Whether a distance with no token can name it.
    #[inline(always)]
    pub(crate) fn exists_on(self, target: crate::Target) -> bool {
        let facts = target.facts();
        facts.xe2_encoding
            | (self == Self::Implied)
            | facts.split_pipes & !matches!(self, Self::Math | Self::Scalar)
    }
}

/// A wait for the in-order instruction `count` back in a pipe, and all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distance {
    /// The pipe.
    pub pipe: WaitPipe,
    /// From 1 to [`Self::MAX`].
    pub count: u8,
}

impl Distance {
    /// The greatest distance that can be encoded.
    pub const MAX: u8 = 7;
}

/// A use of a scoreboard token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// `$t`: this out-of-order instruction takes the token, once its last holder is complete.
    Set(u8),
    /// `$t.dst`: waits until the holder is complete.
    Dst(u8),
    /// `$t.src`: waits until the holder has read its sources.
    Src(u8),
}

impl Token {
    pub(crate) const fn number(self) -> u8 {
        let (Self::Set(number) | Self::Dst(number) | Self::Src(number)) = self;
        number
    }

    /// The same use of another token.
    pub(crate) const fn of(self, number: u8) -> Self {
        match self {
            Self::Set(_) => Self::Set(number),
            Self::Dst(_) => Self::Dst(number),
            Self::Src(_) => Self::Src(number),
        }
    }

    pub(crate) const fn kind(self) -> Self {
        self.of(0)
    }
}

/// The waits of one instruction. [`Inst::can_carry`](crate::Inst::can_carry) says which pairs
/// of a distance and a token can be encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Swsb {
    /// The wait for in-order instructions.
    pub distance: Option<Distance>,
    /// The token that is taken or waited for.
    pub token: Option<Token>,
}

impl Swsb {
    /// No wait.
    pub const NONE: Self = Self { distance: None, token: None };

    /// A distance alone.
    pub const fn distance(pipe: WaitPipe, count: u8) -> Self {
        Self { distance: Some(Distance { pipe, count }), token: None }
    }

    /// A token alone.
    pub const fn token(token: Token) -> Self {
        Self { distance: None, token: Some(token) }
    }

    /// With a token as well.
    pub const fn and(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }
}
