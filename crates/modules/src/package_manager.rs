//! What `pkg` and `pkgrepo` both work through.

use natron_data::Result;
use natron_host::providers::packages::Packages;

use crate::Ctx;

/// The machine's package manager.
pub(crate) fn packages(ctx: &Ctx) -> Result<Packages<'_>> {
    let grain = |name| ctx.grains().get(name).unwrap_or_default().to_str();
    ctx.host().packages(&grain("os_family"), &grain("osarch"))
}
