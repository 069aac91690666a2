//! Running functions and states in another root. This program runs there, so that root needs neither Python nor Salt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_api::{Args, Extra, Rest, function, words};
use natron_data::json::{self, DumpOptions};
use natron_data::posix::quote;
use natron_data::{Dict, LineMap, Result, Value, bail, dict, list};
use natron_host::Attributes;
use natron_modules::{Ctx, Items, Module, set_status};

use super::temp::unique;

pub(crate) const MODULE: Module = Module {
    name: "chroot",
    doc: "Call functions and apply states with another directory as the root.",
    functions: &[APPLY, CALL, CREATE, EXIST, HIGHSTATE, IN_CHROOT, SLS],
    states: &[],
};

const MOUNT_POINTS: [(&str, u32); 3] = [("dev", 0o755), ("proc", 0o555), ("sys", 0o555)];

/// Whether a directory has the mount points that a root needs.
#[function]
fn exist(
    ctx: &Ctx,
    /// The directory.
    root: PathBuf,
) -> Result<bool> {
    Ok(MOUNT_POINTS.iter().all(|(name, _)| ctx.host().is_dir(root.join(name))))
}

/// Makes a directory with those mount points.
#[function]
fn create(
    ctx: &Ctx,
    /// The directory.
    root: PathBuf,
) -> Result<bool> {
    ctx.host().make_dirs(&root, Attributes::default())?;
    MOUNT_POINTS
        .iter()
        .try_for_each(|(name, mode)| ctx.host().make_dirs(root.join(name), Attributes::mode(*mode)))
        .map(|()| true)
}

/// Whether this process sees other mounts than the machine's first process does.
#[function]
fn in_chroot(ctx: &Ctx) -> Result<bool> {
    let [first, own] = ["1", "self"].map(|process| ctx.host().read(format!("/proc/{process}/mountinfo")).ok());
    Ok(first.is_some() && own.is_some() && first != own)
}

fn to_json(value: &Value) -> Result<String> {
    json::dump(value, &DumpOptions::default())
}

/// A private directory in the other root, for the length of one call.
struct Visit<'a> {
    ctx: &'a Ctx,
    root: &'a Path,
    /// Its path there.
    place: PathBuf,
}

impl<'a> Visit<'a> {
    fn begin(ctx: &'a Ctx, root: &'a Path) -> Result<Self> {
        if !exist(ctx, root.to_owned())? {
            bail!("Chroot environment not found");
        }
        let visit = Self { ctx, root, place: unique(Path::new("/"), "tmp", "")? };
        ctx.host().make_dir(visit.outside(""), Attributes::mode(0o700)).map(|()| visit)
    }

    fn inside(&self, name: &str) -> String {
        self.place.join(name).to_string_lossy().into_owned()
    }

    fn outside(&self, name: &str) -> PathBuf {
        self.root.join(self.inside(name).trim_start_matches('/'))
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        if name.split('/').any(|part| part == "..") || name.starts_with('/') {
            bail!("'{name}' is outside the state tree");
        }
        let path = self.outside(name);
        self.ctx.host().make_dirs(path.with_file_name(""), Attributes::default())?;
        self.ctx.host().write(path, content)
    }

    fn write_sls(&self, name: &str, data: Dict) -> Result<()> {
        self.write(&format!("{name}.sls"), format!("#!json\n{}\n", to_json(&data.into())?).as_bytes())
    }

    fn call(&self, options: &[&str], function: &str, args: &Args) -> Result<Value> {
        // The other root has this machine's /proc, and through that this very program.
        let program = Path::new("/proc")
            .join(self.ctx.host().read_link("/proc/self")?)
            .join("exe")
            .to_string_lossy()
            .into_owned();
        let (cache, log) = (self.inside("cache"), self.inside("log"));
        let fixed = [
            &program,
            "call",
            "--local",
            "--retcode-passthrough",
            "--out=json",
            "-l",
            "quiet",
            "--cachedir",
            &cache,
            "--log-file",
            &log,
        ];
        let mut line: Vec<_> = [&fixed, options, &["--", function]].concat().into_iter().map(str::to_owned).collect();
        let written = |value: &Value| match value.as_str() {
            Some(text) if words::typed(text) == *value && words::named(text).is_none() && !text.contains('\n') => {
                Ok(text.to_owned())
            }
            _ => to_json(value),
        };
        for value in &args.positional {
            line.push(written(value)?);
        }
        for (name, value) in args.named.items() {
            line.push(format!("{name}={}", written(&value)?));
        }
        let line = line.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let done = self.ctx.call("cmd.run_chroot", Args::of([&*self.root.to_string_lossy(), &line]))?;
        let done = done.as_dict().cloned().unwrap_or_default();
        set_status(self.ctx, done.get("retcode").and_then(|code| code.as_int()?.try_into().ok()).unwrap_or(1));
        let answer = json::load(&done.get_str("stdout").unwrap_or_default(), &LineMap::NONE).ok();
        Ok(answer.and_then(|answer| answer.as_dict()?.get("local")).unwrap_or_else(|| {
            let said = dict! { "stdout" => done.get("stdout"), "stderr" => done.get("stderr") };
            dict! { "result" => false, "retcode" => done.get("retcode"), "comment" => said }.into()
        }))
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        if let Err(problem) = self.ctx.host().remove_tree(self.outside("")) {
            self.ctx.warn(problem);
        }
    }
}

/// Calls a function in another root, with that root's own configuration. It needs a shell and the C library there.
#[function]
fn call(
    ctx: &Ctx,
    /// The root.
    root: PathBuf,
    /// The function.
    function: String,
    /// Its arguments.
    args: Rest,
    /// Its named arguments.
    kwargs: Extra,
) -> Result<Value> {
    Visit::begin(ctx, &root)?.call(&[], &function, &Args { positional: args.0, named: kwargs.0 })
}

/// The `salt://` addresses anywhere in a value.
fn addresses_in(value: &Value, found: &mut BTreeSet<String>) {
    match value.as_dict().map(|dict| [dict.keys(), dict.values()].concat()).or_else(|| value.to_vec()) {
        Some(items) => items.iter().for_each(|item| addresses_in(item, found)),
        None => found.extend(value.as_str().filter(|text| text.starts_with("salt://")).map(str::to_owned)),
    }
}

/// Compiles states here, and applies them there with the files that they name.
fn apply_compiled(ctx: &Ctx, root: &Path, shower: &str, mods: Vec<String>, given: Dict) -> Result<Value> {
    let visit = Visit::begin(ctx, root)?;
    let (exclude, more) = (given.remove("exclude"), given.remove("extra_filerefs"));
    let saltenv = given.get_str("saltenv").unwrap_or_else(|| ctx.saltenv());
    let positional = if mods.is_empty() { Vec::new() } else { vec![mods.join(",").into()] };
    let compiled = ctx.call(shower, Args { positional, named: given.shallow_copy() })?;
    let Some(high) = compiled.as_dict() else {
        set_status(ctx, 1);
        return Ok(compiled);
    };
    let mut addresses = BTreeSet::new();
    addresses_in(&compiled, &mut addresses);
    addresses.extend(more.iter().flat_map(words::list));
    for address in &addresses {
        let path = address["salt://".len().min(address.len())..]
            .split(['?', ' '])
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        let listed = ctx.call("cp.list_master", Args::of([&*saltenv, path]))?.to_vec().unwrap_or_default();
        for name in listed
            .iter()
            .map(Value::to_str)
            .filter(|name| name.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
        {
            let copy = ctx.call("cp.cache_file", Args::of([format!("salt://{name}"), saltenv.to_string()]))?;
            visit.write(&format!("states/{name}"), &ctx.host().read(&*copy.to_str())?)?;
        }
    }
    // Each declaration goes back into an SLS of its own name, which requisites and reports go by.
    let files = Dict::new();
    let file_of = |body: &Dict| {
        let name = body.remove("__sls__").unwrap_or_else(|| "chroot".into());
        body.remove("__env__");
        let file = files.get_dict(&name.to_str()).unwrap_or_default();
        files.insert(name, &file);
        file
    };
    for (id, body) in high.items() {
        match (id.as_str(), body.to_vec(), body.as_dict()) {
            (Some("__extend__"), Some(extensions), _) => {
                for (id, body) in extensions.iter().filter_map(Value::as_dict).flat_map(Dict::items) {
                    let file = file_of(&body.as_dict().cloned().unwrap_or_default());
                    let extend = file.get_dict("extend").unwrap_or_default();
                    extend.insert(id, body);
                    file.insert("extend", extend);
                }
            }
            (Some("__exclude__"), ..) => file_of(&Dict::new()).insert("exclude", &body),
            (_, _, Some(declaration)) => file_of(declaration).insert(id, &body),
            _ => {}
        }
    }
    for (name, file) in files.items() {
        visit.write_sls(
            &format!("states/{}", name.to_str().replace('.', "/")),
            file.as_dict().cloned().unwrap_or_default(),
        )?;
    }
    let pillar = ctx.pillar().shallow_copy();
    pillar.update(&given.get_dict("pillar").unwrap_or_default());
    visit.write_sls("pillar/data", pillar)?;
    visit.write_sls("pillar/top", dict! { "base" => dict! { "*" => list!["data"] } })?;
    let configuration = dict! {
        "id" => ctx.opts().get("id"),
        "file_roots" => dict! { &saltenv => list![visit.inside("states")] },
        "pillar_roots" => dict! { "base" => list![visit.inside("pillar")] },
        "pki_dir" => visit.inside("pki"),
    };
    visit.write("conf/minion", to_json(&configuration.into())?.as_bytes())?;
    if files.is_empty() {
        return Ok(Dict::new().into());
    }
    let is_test =
        given.get("test").filter(|test| !test.is_none()).map_or(ctx.opts().flag("test"), |test| test.is_truthy());
    let args = Args::of([files.keys()]).with("saltenv", saltenv).with("test", is_test);
    visit.call(
        &["-c", &visit.inside("conf")],
        "state.sls",
        &exclude.into_iter().fold(args, |args, exclude| args.with("exclude", exclude)),
    )
}

/// Applies SLS files in another root. They are rendered with this machine's grains and pillar.
#[function]
fn sls(
    ctx: &Ctx,
    /// The root.
    root: PathBuf,
    /// The SLS files.
    mods: Items,
    /// `saltenv`, `test`, `exclude` and `pillar`, as for `state.sls`. `extra_filerefs` lists files that no state names,
    /// such as a template's imports.
    kwargs: Extra,
) -> Result<Value> {
    if mods.0.is_empty() {
        return Err(natron_data::bad_argument!("mods", "is missing"));
    }
    apply_compiled(ctx, &root, "state.show_sls", mods.0, kwargs.0)
}

/// Applies this machine's highstate in another root.
#[function]
fn highstate(
    ctx: &Ctx,
    /// The root.
    root: PathBuf,
    /// As for `chroot.sls`.
    kwargs: Extra,
) -> Result<Value> {
    apply_compiled(ctx, &root, "state.show_highstate", Vec::new(), kwargs.0)
}

/// As `chroot.sls`, or with no SLS files as `chroot.highstate`.
#[function]
fn apply(
    ctx: &Ctx,
    /// The root.
    root: PathBuf,
    /// The SLS files.
    mods: Items,
    /// As for `chroot.sls`.
    kwargs: Extra,
) -> Result<Value> {
    if mods.0.is_empty() { highstate(ctx, root, kwargs) } else { sls(ctx, root, mods, kwargs) }
}
