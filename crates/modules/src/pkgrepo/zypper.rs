//! `pkgrepo` on zypper, whose `.repo` files are dnf's with some other names.

use natron_api::Inspection;
use natron_data::{Dict, Result};
use natron_host::Command;

use super::{Managed, yum};
use crate::Ctx;

/// Salt's arguments, and the settings that they stand for.
const SETTINGS: [(&str, &str); 4] =
    [("refresh", "autorefresh"), ("cache", "keeppackages"), ("url", "baseurl"), ("mirrorlist", "baseurl")];

pub(super) fn list(ctx: &Ctx) -> Result<Dict> {
    let all = Dict::new();
    for (alias, settings) in yum::list(ctx)?.items() {
        let settings = yum::typed(&settings.as_dict().cloned().unwrap_or_default());
        settings.remove("file");
        settings.remove("comments");
        settings.insert("alias", &alias);
        all.insert(alias, settings);
    }
    Ok(all)
}

pub(super) fn managed(ctx: &Ctx, state: Managed) -> Result<Inspection<'_>> {
    let (given, old) = (&state.kwargs.0, yum::get(ctx, &state.name)?);
    for (argument, setting) in SETTINGS {
        if let Some(value) = given.remove(argument).filter(|value| !value.is_none() && *value != "") {
            given.insert(setting, value);
        }
    }
    // zypper writes a local address with one slash.
    if let Some(address) = given.get_str("baseurl").filter(|new| old.get_str("baseurl").as_ref() != Some(new)) {
        given.insert("baseurl", address.replacen(":///", ":/", 1));
    }
    if old.is_empty() && !given.contains("autorefresh") {
        given.insert("autorefresh", false);
    }
    let imports_key = given.remove("gpgautoimport").is_some_and(|wanted| wanted.is_truthy()) && state.is_enabled()?;
    let import =
        Command::new("zypper").args(["--non-interactive", "--gpg-auto-import-keys", "refresh", "--", &state.name]);
    yum::managed(ctx, state)?.then(move |outcome| {
        let outcome = outcome?;
        let imported = if imports_key && !outcome.changes.is_empty() { ctx.host().perform(&import) } else { Ok(()) };
        Ok(match imported {
            Ok(()) => outcome,
            Err(problem) => natron_api::Outcome::failed(problem.to_string(), outcome.changes),
        })
    })
}
