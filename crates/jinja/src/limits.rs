//! The bounds on what a template may do. `docs/limits.md` lists them.

use natron_data::limits::{MAX_TEXT, MAX_VALUES};
use natron_data::{Result, bail};

/// How deeply tags and expressions may nest in one file.
pub const MAX_NESTING: usize = 200;
/// How deeply macros, imports, includes and nested renders may call one another.
pub const MAX_CALL_DEPTH: usize = 250;
/// The longest `range`, as in Jinja2's sandbox.
pub const MAX_RANGE: usize = 100_000;
/// The work of one render: a step for each loop pass and call, and more for making a large value.
pub const MAX_STEPS: usize = 20_000_000;
/// The size of an integer.
pub const MAX_INT_BITS: u64 = 65_536;

/// Refuses to make text of this many bytes if that is too many.
pub fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        bail!("the text would be longer than the limit of {} MiB", MAX_TEXT >> 20);
    }
    Ok(())
}

/// Refuses to make a list of this many items if that is too many.
pub fn check_items(items: usize) -> Result<()> {
    if items > MAX_VALUES {
        bail!("the list would be longer than the limit of {MAX_VALUES} items");
    }
    Ok(())
}

pub(crate) fn check_bits(bits: u64) -> Result<()> {
    if bits > MAX_INT_BITS {
        bail!("the number would be larger than the limit of {MAX_INT_BITS} bits");
    }
    Ok(())
}
