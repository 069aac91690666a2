//! The roster that an Ansible inventory makes. Its groups are nodegroups.

use std::path::Path;
use std::process::{Command, Stdio};

use natron_data::{Dict, LineMap, Result, Value, bail, dict, error, json};
use nix::unistd::{AccessFlags, access};

use super::inventory::Inventory;
use super::{Listed, read_text};

/// Ansible's variables, and a roster's keys for them. The later of two wins.
const KEYS: [(&str, &str); 18] = [
    ("ansible_host", "host"),
    ("ansible_ssh_host", "host"),
    ("ansible_port", "port"),
    ("ansible_ssh_port", "port"),
    ("ansible_user", "user"),
    ("ansible_ssh_user", "user"),
    ("ansible_password", "passwd"),
    ("ansible_ssh_pass", "passwd"),
    ("ansible_ssh_password", "passwd"),
    ("ansible_private_key_file", "priv"),
    ("ansible_ssh_private_key_file", "priv"),
    // Salt takes it to ask for sudo.
    ("ansible_sudo_pass", "sudo"),
    ("ansible_sudo_pass", "sudo_passwd"),
    ("ansible_become", "sudo"),
    ("ansible_become_user", "sudo_user"),
    ("ansible_become_password", "sudo_passwd"),
    ("ansible_become_pass", "sudo_passwd"),
    ("ansible_timeout", "timeout"),
];

/// Ansible reads it if it is installed, since it has plugins and the vault.
pub(super) fn read(path: &Path) -> Result<Listed> {
    path.metadata().map_err(|cause| natron_host::failure("read", path, &cause))?;
    let mut inventory = Inventory::default();
    let read = if let Some(ansible) = natron_host::Host::new().which("ansible-inventory") {
        let mut command = Command::new(ansible);
        // Otherwise it warns of an inventory that it cannot parse, and lists no hosts.
        command.env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true");
        listed_by(command.arg("-i").arg(path)).and_then(|listed| inventory.add_listed(&listed))
    } else {
        read_alone(path, &mut inventory)
    };
    read.map_err(|problem| problem.context(format_args!("the inventory {}", path.display())))?;
    let entry = |(host, variables): (Value, Dict)| (host, entry(&variables));
    Ok(Listed { entries: inventory.hosts().into_iter().map(entry).collect(), groups: inventory.groups() })
}

fn read_alone(path: &Path, inventory: &mut Inventory) -> Result<()> {
    if path.is_dir() {
        bail!("a directory needs `ansible-inventory`, which is not installed");
    }
    let text = read_text(path)?;
    if text.starts_with("#!") && access(path, AccessFlags::X_OK).is_ok() {
        inventory.add_listed(&listed_by(&mut Command::new(Path::new(".").join(path)))?)?;
    } else if let Some(groups) =
        match path.extension().is_some_and(|end| end == "yml" || end == "yaml" || end == "json") {
            true => natron_config::read_file(path)?,
            false => natron_config::read_file(path).ok().flatten().filter(|all| !all.is_empty()),
        }
    {
        inventory.add_yaml(&groups)?;
    } else {
        inventory.add_ini(&text)?;
    }
    inventory.add_variable_files(path.parent().unwrap_or(path))
}

fn listed_by(command: &mut Command) -> Result<Dict> {
    let done =
        command.arg("--list").stdin(Stdio::null()).output().map_err(|cause| error!("cannot list it: {cause}"))?;
    if !done.status.success() {
        bail!("cannot list it: {}", String::from_utf8_lossy(&done.stderr).trim());
    }
    let listed = json::load(&String::from_utf8_lossy(&done.stdout), &LineMap::NONE)?;
    listed.as_dict().cloned().ok_or_else(|| error!("its list is {}, not a dictionary", listed.describe()))
}

/// As in Salt, the other variables are the minion's options. None of Ansible's own is, since those hold passwords.
fn entry(variables: &Dict) -> Dict {
    let others = variables.items().into_iter().filter(|(name, _)| !name.to_str().starts_with("ansible_"));
    let entry = dict! { "minion_opts" => others.collect::<Dict>() };
    for (name, key, value) in KEYS.into_iter().filter_map(|(name, key)| Some((name, key, variables.get(name)?))) {
        let is_yes = || ["true", "yes", "on", "1"].contains(&&*value.to_str().to_lowercase());
        entry.insert(key, if name == "ansible_become" { is_yes().into() } else { value });
    }
    entry
}
