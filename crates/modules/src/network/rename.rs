//! Changing this machine's name.

use natron_api::function;
use natron_data::Result;
use natron_host::Command;

use super::host_name;
use crate::Ctx;

/// Names this machine now and from the next boot, and puts the new name in place of the old in `/etc/hosts`.
#[function]
pub(super) fn mod_hostname(
    ctx: &Ctx,
    /// The new name.
    hostname: String,
) -> Result<bool> {
    let host = ctx.host();
    let name = host_name(&hostname)?;
    let (old, command) = if host.is_dir("/run/systemd/system") && host.which("hostnamectl").is_some() {
        (host.hostname(), Command::new("hostnamectl").args(["set-hostname", name]))
    } else {
        (host.fqdn(), Command::new(host.require_program("hostname")?).arg(name))
    };
    host.run(&command)?.check()?;
    host.write("/etc/hostname", &format!("{name}\n"))?;
    let edit = |path: &str, change: &dyn Fn(&str) -> String| match host.read_text_if_exists(path)? {
        Some(text) => host.write(path, &text.split_inclusive('\n').map(change).collect::<String>()),
        None => Ok(()),
    };
    // `localhost` must go on meaning this machine, even if that was its only name.
    let rename =
        |word: &str| if word.trim_end() == old && old != "localhost" { word.replace(&old, name) } else { word.into() };
    edit("/etc/hosts", &|line| line.split_inclusive(char::is_whitespace).map(rename).collect())?;
    edit("/etc/sysconfig/network", &|line| {
        if line.starts_with("HOSTNAME=") { format!("HOSTNAME={name}\n") } else { line.into() }
    })?;
    Ok(true)
}
