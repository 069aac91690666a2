//! Options that change what states do in Salt, and that Natron does not act on.

use natron_data::{Result, warning};

use crate::options::Options;

/// Each is reported when it is given a true value.
const OPTIONS: &[&str] =
    &["id_function", "module_executors", "providers", "return", "snapper_states", "use_yamlloader_old"];

pub(crate) fn report(options: &mut Options) -> Result<()> {
    for name in OPTIONS {
        if options.all.flag(name) {
            options.warn(name, warning!("Natron does not support the option `{name}`, and ignores it"));
        }
    }
    for backend in options
        .texts("fileserver_backend")?
        .iter()
        .filter(|backend| !["roots", "git", "gitfs"].contains(&backend.as_str()))
    {
        let lack = warning!("Natron does not support `{backend}` in `fileserver_backend`, and leaves it out");
        options.warn("fileserver_backend", lack);
    }
    for (name, entry) in options.all.map().iter() {
        if entry.value.as_str().is_some_and(|text| text.starts_with("sdb://")) {
            options.warnings.push(
                warning!("Natron does not support sdb, so the option `{name}` is left as written").at(entry.span),
            );
        }
    }
    Ok(())
}
