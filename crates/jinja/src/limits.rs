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
pub const MAX_STEPS: usize = 200_000_000;
/// How much the process may grow during one render.
pub const MAX_MEMORY: usize = 512 << 20;
/// So many steps make only a few megabytes.
const STEPS_BETWEEN_CHECKS: usize = 1 << 15;
/// The size of an integer.
pub const MAX_INT_BITS: u64 = 65_536;

/// What one render has used.
#[derive(Default)]
pub(crate) struct Budget {
    steps: usize,
    checked_at: usize,
    /// The size of the process at the first check. Most renders never come to one.
    first_size: Option<usize>,
}

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps - self.checked_at < STEPS_BETWEEN_CHECKS { Ok(()) } else { self.check() }
    }

    fn check(&mut self) -> Result<()> {
        self.checked_at = self.steps;
        if self.steps > MAX_STEPS {
            bail!("the template does more work than the limit of {MAX_STEPS} steps");
        }
        if process_size().is_some_and(|size| size > *self.first_size.get_or_insert(size) + MAX_MEMORY) {
            bail!("the template keeps more in memory than the limit of {} MiB", MAX_MEMORY >> 20);
        }
        Ok(())
    }
}

/// Values are shared, and freed in many places, so the kernel's count is the one that is both cheap and whole.
#[expect(clippy::disallowed_methods, reason = "it asks about this process, not about the machine")]
fn process_size() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}

/// A large copy is slower for each byte, as its memory comes fresh from the kernel.
pub(crate) fn steps_to_copy(bytes: usize) -> usize {
    bytes / 256 + bytes.saturating_sub(4 << 20) / 16
}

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
