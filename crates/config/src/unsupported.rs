//! Options that change what states do in Salt, and that Natron does not act on.

use natron_data::{Diagnostic, Dict, warning};

/// Each is reported when it is given a true value.
const OPTIONS: &[&str] =
    &["enable_ssh_minions", "id_function", "module_executors", "providers", "snapper_states", "use_yamlloader_old"];

pub(crate) fn ignored(opts: &Dict, names: &[&str]) -> Vec<Diagnostic> {
    let lack = |name: &&str| {
        warning!("Natron does not support the option `{name}`, and ignores it").at(opts.span(*name)).concerning(name)
    };
    names.iter().filter(|name| opts.flag(name)).map(lack).collect()
}

pub(crate) fn lacks(opts: &Dict) -> Vec<Diagnostic> {
    let mut lacks = ignored(opts, OPTIONS);
    let backends = opts.get("fileserver_backend").map(|names| names.to_vec().unwrap_or_else(|| vec![names]));
    for backend in backends
        .iter()
        .flatten()
        .filter(|own| own.is_truthy() && !["roots", "git", "gitfs", "minion", "minionfs"].contains(&&*own.to_str()))
    {
        let lack = warning!("Natron does not support `{backend}` in `fileserver_backend`, and leaves it out");
        lacks.push(lack.at(opts.span("fileserver_backend")).concerning("fileserver_backend"));
    }
    lacks
}
