//! The Python that the child runs, which is part of the binary.

macro_rules! sources {
    ($($path:literal,)*) => {
        /// Each file, by its path under `runtime`.
        pub(crate) const SOURCES: &[(&str, &str)] = &[$(($path, include_str!(concat!("../runtime/", $path))),)*];
    };
}

sources! {
    "_natron/__init__.py",
    "_natron/boot.py",
    "_natron/channel.py",
    "_natron/codec.py",
    "_natron/depends.py",
    "_natron/engines.py",
    "_natron/events.py",
    "_natron/fetched.py",
    "_natron/file_helpers.py",
    "_natron/loader.py",
    "_natron/mako_renderer.py",
    "_natron/objects.py",
    "_natron/pyobjects.py",
    "_natron/server.py",
    "_natron/shared.py",
    "_natron/stand_in.py",
    "salt/__init__.py",
    "salt/_compat.py",
    "salt/client.py",
    "salt/config.py",
    "salt/defaults.py",
    "salt/exceptions.py",
    "salt/fileclient.py",
    "salt/loader.py",
    "salt/returners/__init__.py",
    "salt/runner.py",
    "salt/serializers/__init__.py",
    "salt/serializers/json.py",
    "salt/serializers/yaml.py",
    "salt/state.py",
    "salt/syspaths.py",
    "salt/utils/__init__.py",
    "salt/utils/args.py",
    "salt/utils/atomicfile.py",
    "salt/utils/beacons.py",
    "salt/utils/data.py",
    "salt/utils/decorators/__init__.py",
    "salt/utils/decorators/jinja.py",
    "salt/utils/decorators/path.py",
    "salt/utils/dictdiffer.py",
    "salt/utils/dictupdate.py",
    "salt/utils/event.py",
    "salt/utils/files.py",
    "salt/utils/functools.py",
    "salt/utils/hashutils.py",
    "salt/utils/http.py",
    "salt/utils/itertools.py",
    "salt/utils/jid.py",
    "salt/utils/json.py",
    "salt/utils/master.py",
    "salt/utils/napalm.py",
    "salt/utils/network.py",
    "salt/utils/odict.py",
    "salt/utils/path.py",
    "salt/utils/platform.py",
    "salt/utils/pyobjects.py",
    "salt/utils/stringutils.py",
    "salt/utils/systemd.py",
    "salt/utils/user.py",
    "salt/utils/versions.py",
    "salt/utils/yaml.py",
    "salt/version.py",
    "salt/wheel.py",
}

/// What `python3 -c` is given. It first takes the working directory off the path, as others may be able to write there.
pub(crate) const BOOT: &str = "import sys; sys.path = [p for p in sys.path if p]; \
    sys.version_info < (3, 9) and sys.exit('Natron needs Python 3.9 or later'); \
    import json; files, may_use_salt = json.loads(sys.stdin.buffer.readline()); \
    exec(files['_natron/boot.py']); start(files, may_use_salt)";

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn every_file_is_listed() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("runtime");
        for (path, _) in natron_host::Host::new().walk(&root).unwrap() {
            let path = path.strip_prefix(&root).unwrap_or(&path).to_str().unwrap();
            assert!(!path.ends_with(".py") || super::SOURCES.iter().any(|(own, _)| *own == path), "{path}");
        }
    }
}
