//! From the options on the command line and in a Saltfile to the configuration of a run.

use std::ffi::CString;
use std::path::{self, Path, PathBuf};

use natron_config::{MinionConfig, expand_home};
use natron_data::{Dict, Result, Value, dict, error};
use nix::unistd::{self, User};

use super::flags::FLAGS;
use crate::{Failure, status, stream};

/// Gives options that the command line left out the values in the `salt-call` section of a Saltfile.
pub(super) fn apply_saltfile(options: &Dict) -> Result<()> {
    let named = options.get_str("saltfile").map(|path| PathBuf::from(&*path));
    let named = named.or_else(|| std::env::var_os("SALT_SALTFILE").map(PathBuf::from));
    let usual = || [PathBuf::from("Saltfile"), expand_home("~/.salt/Saltfile")].into_iter().find(|path| path.is_file());
    let Some(path) = named.or_else(usual).filter(|path| !path.as_os_str().is_empty()) else { return Ok(()) };
    let file =
        natron_config::read_file(&path)?.ok_or_else(|| error!("the Saltfile {} does not exist", path.display()))?;
    for (key, value, span) in file.get_dict("salt-call").unwrap_or_default().spanned() {
        if !FLAGS.iter().any(|flag| key == flag.key) {
            let unknown = error!("the Saltfile's option `{key}` is ignored").at(span);
            stream::note(&format!("[WARNING ] {}", unknown.suggest(&key.to_str(), FLAGS.iter().map(|flag| flag.key))));
        } else if !options.contains(&key) {
            options.insert_at(key, value, span);
        }
    }
    Ok(())
}

pub(super) fn load(options: &Dict) -> Result<MinionConfig> {
    let named = options.get("config_dir").map(|folder| expand_home(&folder.to_str()));
    if let Some(folder) = named.as_ref().filter(|folder| !folder.is_dir()) {
        stream::note(&format!("WARNING: CONFIG '{}' directory does not exist.", folder.display()));
    }
    let overrides = options.shallow_copy();
    overrides.insert("__cli", "salt-call");
    overrides.insert("caller", true);
    if options.flag("local") {
        overrides.insert("file_client", "local");
    }
    for (flag, option) in [("file_root", "file_roots"), ("pillar_root", "pillar_roots")] {
        if let Some(folders) = options.get(flag) {
            let folders = folders.to_vec().unwrap_or_else(|| vec![folders]);
            overrides.insert(option, dict! { "base" => folders.iter().map(absolute).collect::<Result<Vec<_>>>()? });
        }
    }
    if let Some(folder) = options.get("cachedir") {
        overrides.insert("cachedir", absolute(&folder)?);
    }
    if let Some(verbose) = options.get_str("state_verbose") {
        overrides.insert("state_verbose", super::arguments::typed(&verbose));
    }
    if !options.flag("id") {
        overrides.remove("id");
    }
    MinionConfig::load(&named.unwrap_or_else(natron_config::default_dir), &overrides)
}

fn absolute(folder: &Value) -> Result<Value> {
    let path = path::absolute(Path::new(&*folder.to_str()))
        .map_err(|problem| error!("cannot find the folder `{folder}`: {problem}"))?;
    Ok(path.to_string_lossy().into_owned().into())
}

/// Becomes the user that `--priv` or the `user` option names, for good. Templates see who that is as `opts.user`.
pub(super) fn become_user(config: &MinionConfig) -> Result<(), Failure> {
    let me = unistd::geteuid();
    let Some(name) = &config.user else {
        let name = if me.is_root() {
            Some("root".to_owned())
        } else {
            User::from_uid(me).ok().flatten().map(|user| user.name)
        };
        config.opts.insert("user", name);
        return Ok(());
    };
    let refuse =
        |why: &dyn std::fmt::Display| Failure::new(status::NO_USER, format!("cannot run as the user `{name}`: {why}"));
    let user = User::from_name(name).ok().flatten().ok_or_else(|| refuse(&"there is no such user"))?;
    if user.uid != me {
        unistd::initgroups(&CString::new(user.name.as_str()).map_err(|why| refuse(&why))?, user.gid)
            .and_then(|()| unistd::setgid(user.gid))
            .and_then(|()| unistd::setuid(user.uid))
            .map_err(|errno| refuse(&errno.desc()))?;
        for (variable, value) in [("HOME", user.dir.as_os_str()), ("USER", name.as_ref()), ("LOGNAME", name.as_ref())] {
            // SAFETY: the only other thread so far is the main one, which is waiting for this one to end.
            unsafe { std::env::set_var(variable, value) };
        }
    }
    Ok(())
}
