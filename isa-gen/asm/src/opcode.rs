//! Opcodes and the other small enumerated fields of an instruction.

coded_enum! {
    /// An in-order arithmetic or logic operation.
    Alu {
        Add = 64, "add";
        Mul = 65, "mul";
        /// `(a + b + 1) >> 1`.
        Avg = 66, "avg";
        Frc = 67, "frc";
        Rndu = 68, "rndu";
        Rndd = 69, "rndd";
        Rnde = 70, "rnde";
        Rndz = 71, "rndz";
        /// `a * b + acc`.
        Mac = 72, "mac";
        /// Finishes a 32-bit product begun by `mul acc0`: the high half with `AccWrEn`, else the low.
        Mach = 73, "mach";
        /// Counts leading zeros.
        Lzd = 74, "lzd";
        /// The first bit from the top that differs from the sign, or -1.
        Fbh = 75, "fbh";
        /// The lowest set bit, or -1.
        Fbl = 76, "fbl";
        Cbit = 77, "cbit";
        /// Leaves the carry in the accumulator.
        Addc = 78, "addc";
        /// Leaves the borrow in the accumulator.
        Subb = 79, "subb";
        Add3 = 82, "add3";
        /// From Xe2 on, `mach` for the low half.
        Macl = 83, "macl";
        /// `a` plus the dot product of the bytes of `b` and `c`.
        Dp4a = 88, "dp4a";
        /// `a + b * c`, fused.
        Mad = 91, "mad";
        /// A step of a division or a square root, with more bits of exponent.
        Madm = 93, "madm";
        Mov = 97, "mov";
        /// With a predicate, picks `a` where it holds; with `lt` or `ge`, the minimum or maximum.
        Sel = 98, "sel";
        Not = 100, "not";
        And = 101, "and";
        Or = 102, "or";
        Xor = 103, "xor";
        Shr = 104, "shr";
        Shl = 105, "shl";
        Asr = 108, "asr";
        Ror = 110, "ror";
        Rol = 111, "rol";
        Cmp = 112, "cmp";
        /// `cmp`, but true (for `ne`, false) where `b` is NaN.
        Cmpn = 113, "cmpn";
        /// `a` where `c` compared with zero meets the condition, else `b`.
        Csel = 114, "csel";
        Bfrev = 119, "bfrev";
        /// Extracts `a` bits at offset `b` from `c`.
        Bfe = 120, "bfe";
        /// A mask of `a` bits at offset `b`.
        Bfi1 = 121, "bfi1";
        /// Inserts `b` into `c` under the mask `a`.
        Bfi2 = 122, "bfi2";
    }
}

impl Alu {
    /// The number of sources.
    pub const fn sources(self) -> usize {
        use Alu::*;
        match self {
            Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit | Mov | Not | Bfrev => 1,
            Add3 | Dp4a | Mad | Madm | Csel | Bfe | Bfi2 => 3,
            _ => 2,
        }
    }

    /// Whether it can have a condition modifier.
    pub const fn takes_cond(self) -> bool {
        use Alu::*;
        !matches!(self, Fbh | Fbl | Cbit | Bfrev | Mach | Macl | Madm | Bfi1 | Bfe | Bfi2)
    }

    /// Whether its result can be saturated.
    pub const fn takes_saturation(self) -> bool {
        use Alu::*;
        self.takes_cond()
            && !self.is_logic()
            && !matches!(self, Frc | Addc | Ror | Rol | Cmp | Cmpn)
    }

    /// Whether a source's negate bit means bitwise complement.
    pub const fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
    }
}

coded_enum! {
    /// A function of the maths unit.
    MathFn {
        Inv = 1, "inv";
        /// Base 2.
        Log = 2, "log";
        /// Base 2.
        Exp = 3, "exp";
        Sqrt = 4, "sqt";
        Rsqrt = 5, "rsqt";
        Sin = 6, "sin";
        Cos = 7, "cos";

        Quotient = 12, "iqot";
        Remainder = 13, "irem";
        /// Starts an exact division, and sets the flag in the lanes where that is done already.
        DivideFirst = 14, "invm";
        /// Likewise for a square root.
        SqrtFirst = 15, "rsqtm";
    }
}

impl MathFn {
    /// The number of sources.
    pub const fn sources(self) -> usize {
        match self {
            Self::Quotient | Self::Remainder | Self::DivideFirst => 2,
            _ => 1,
        }
    }
}

coded_enum! {
    /// What a `sync` waits for.
    SyncFn {
        /// Only its own scoreboard annotation.
        Nop = 0, "nop";
        /// The sources of the tokens in the immediate mask, or of all.
        AllRead = 2, "allrd";
        /// The results of the tokens in the immediate mask, or of all.
        AllWrite = 3, "allwr";
        /// The barrier that this thread has signalled.
        Barrier = 14, "bar";
    }
}

coded_enum! {
    /// A control-flow operation.
    BranchKind {
        /// Moves the whole thread.
        Jmpi = 32, "jmpi";
        If = 34, "if";
        Else = 36, "else";
        Endif = 37, "endif";
        While = 39, "while";
        Break = 40, "break";
        Continue = 41, "cont";
        Halt = 42, "halt";
        /// Calls an absolute address.
        Calla = 43, "calla";
        Call = 44, "call";
        Ret = 45, "ret";
        Goto = 46, "goto";
        Join = 47, "join";
    }
}

impl BranchKind {
    /// Whether it has a UIP as well as a JIP.
    pub const fn has_uip(self) -> bool {
        use BranchKind::*;
        matches!(self, If | Else | Break | Continue | Halt | Goto)
    }
}

coded_enum! {
    /// A condition modifier.
    Cond {
        Eq = 1, "eq";
        Ne = 2, "ne";
        Gt = 3, "gt";
        Ge = 4, "ge";
        Lt = 5, "lt";
        Le = 6, "le";
        Overflow = 8, "ov";
        Unordered = 9, "un";
    }
}

coded_enum! {
    /// How a predicate combines flag bits.
    PredMode {
        /// Each lane reads its own bit.
        Lane = 1, "seq";
        /// Either flag register's bit.
        AnyV = 2, "anyv";
        /// Both flag registers' bits.
        AllV = 3, "allv";
        Any2 = 4, "any2h";
        All2 = 5, "all2h";
        Any4 = 6, "any4h";
        All4 = 7, "all4h";
        Any8 = 8, "any8h";
        All8 = 9, "all8h";
        Any16 = 10, "any16h";
        All16 = 11, "all16h";
        Any32 = 12, "any32h";
        All32 = 13, "all32h";
        /// From Xe2 on: any bit of the flag.
        Any = 14, "any";
        All = 15, "all";
    }
}

impl PredMode {
    /// How many neighbouring bits are combined.
    pub const fn group(self) -> u8 {
        match self {
            Self::Lane | Self::AnyV | Self::AllV => 1,
            Self::Any | Self::All => 32,
            _ => 1 << (self.code() / 2 - 1),
        }
    }

    /// Whether every combined bit must be set.
    pub const fn needs_all(self) -> bool {
        self.code() % 2 == 1
    }
}

coded_enum! {
    /// The shared function that receives a message.
    Sfid {
        Sampler = 2, "smpl";
        Gateway = 3, "gtwy";
        DataCache2 = 4, "dc2";
        /// The thread spawner on Tiger Lake, the bindless thread dispatcher on DG2.
        Spawner = 7, "ts";
        RayTracing = 8, "rta";
        ConstantCache = 9, "dcro";
        DataCache0 = 10, "dc0";
        DataCache1 = 12, "dc1";
        /// Typed global memory.
        Tgm = 13, "tgm";
        /// Shared local memory.
        Slm = 14, "slm";
        /// Untyped global memory.
        Ugm = 15, "ugm";
    }
}
