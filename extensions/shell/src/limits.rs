//! What keeps a verdict quick, whatever the text.

use std::fmt;

const MIB: usize = 1 << 20;

pub const MAX_BYTES: usize = 2 * MIB;
pub const MAX_COMMANDS: usize = 5000;
/// In one line or block. The parser's tree is as deep as that is long, and WebAssembly's stack
/// holds about 2500 levels.
pub const MAX_CHAINED: usize = 2000;
pub const MAX_WORDS: usize = 50_000;
/// In one arithmetic expression or `[[ ]]` test, where the parser recurses for each.
pub const MAX_OPERATORS: usize = 500;
pub const MAX_DEPTH: usize = 32;
/// Of one loop body, or of a command that runs for each item.
pub const MAX_COPIES: usize = 32;
/// Past this many, further variables are treated as unknown.
pub const MAX_VARIABLES: usize = 256;
/// Of one variable. The earliest give way to an unknown one.
pub const MAX_VALUES: usize = 16;
/// Combinations of values in one command.
pub const MAX_READINGS: usize = 32;
/// Bytes parsed and copied, counted again each time nesting or a variable repeats them.
pub const MAX_WORK: usize = 32 * MIB;
/// What holding one more word costs, besides its text.
pub const WORD_WORK: usize = 32;
/// What one more reading costs, for copying and joining the variables.
pub const READING_WORK: usize = 2048;
/// What each letter of `-abc` costs: several rules look it up, each many times.
pub const OPTION_WORK: usize = 128;

/// Why shell text was too much to read. It displays as the rest of a sentence about the text.
#[derive(Debug, PartialEq)]
pub enum Limit {
    /// The text is too long.
    Bytes,
    /// It has too many commands in all.
    Commands,
    /// It has too many commands in one line or block.
    Chained,
    /// It has too many words in all.
    Words,
    /// One arithmetic expression or `[[ ]]` test has too many operators.
    Operators,
    /// Its blocks, substitutions or scripts nest too deeply.
    Depth,
    /// Expanding it would parse and copy too many bytes.
    Work,
}

/// A value, or the limit that the text ran past.
pub type OrLimit<T> = Result<T, Limit>;

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bytes => write!(f, "is longer than {} MiB", MAX_BYTES / MIB),
            Self::Commands => write!(f, "holds more than {MAX_COMMANDS} commands"),
            Self::Chained => write!(
                f,
                "has more than {MAX_CHAINED} commands in one line or block"
            ),
            Self::Words => write!(f, "holds more than {MAX_WORDS} words"),
            Self::Operators => write!(f, "has over {MAX_OPERATORS} operators in one expression"),
            Self::Depth => write!(f, "nests more than {MAX_DEPTH} levels deep"),
            Self::Work => write!(
                f,
                "takes more than {} MiB of reading to expand",
                MAX_WORK / MIB
            ),
        }
    }
}
