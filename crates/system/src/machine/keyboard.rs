//! The keyboard's layout, on the console and under X.

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_host::Command;
use natron_modules::{Ctx, Module, TextFile, refuses_extras, state};

use crate::program::{answer, settled};

pub(crate) const MODULE: Module = Module {
    name: "keyboard",
    doc: "Read and set the keyboard's layout, on the console and under X.",
    functions: &[GET_SYS, GET_X, SET_SYS, SET_X],
    states: &[state::<System>("system"), state::<Xorg>("xorg")],
};

/// The file that has the console's layout, and its variable. There is none where `localectl` keeps it.
fn setting(ctx: &Ctx) -> Option<(&'static str, &'static str)> {
    let host = ctx.host();
    match &*ctx.grains().get_str("os_family").unwrap_or_default() {
        // Debian's localectl neither shows nor sets it.
        "Debian" => Some(("/etc/default/keyboard", "XKBLAYOUT=")),
        _ if host.is_dir("/run/systemd/system") && host.which("localectl").is_some() => None,
        "Gentoo" => Some(("/etc/conf.d/keymaps", "keymap=")),
        _ if host.exists("/etc/sysconfig/keyboard") => Some(("/etc/sysconfig/keyboard", "LAYOUT=")),
        _ => Some(("/etc/vconsole.conf", "KEYMAP=")),
    }
}

fn value_after(text: &str, start: &str) -> String {
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(start));
    value.unwrap_or_default().trim().trim_matches(['"', '\'']).to_owned()
}

fn checked(layout: &str) -> Result<&str> {
    if !layout.starts_with(char::is_alphanumeric) || !layout.chars().all(|c| c.is_alphanumeric() || "_-.,+".contains(c))
    {
        bail!("'{}' is not the name of a keyboard layout", layout.escape_debug());
    }
    Ok(layout)
}

/// Returns the console's layout.
#[function]
fn get_sys(ctx: &Ctx) -> Result<String> {
    Ok(match setting(ctx) {
        Some((path, variable)) => value_after(&TextFile::read(ctx.host(), path)?.old, variable),
        None => value_after(&answer(ctx, &Command::new("localectl").arg("status"))?, "VC Keymap:"),
    })
}

/// Sets the console's layout, and returns it.
#[function]
fn set_sys(
    ctx: &Ctx,
    /// The layout, such as `us`.
    layout: String,
) -> Result<String> {
    checked(&layout)?;
    let Some((path, variable)) = setting(ctx) else {
        return ctx.host().perform(&Command::new("localectl").args(["set-keymap", &layout])).map(|()| layout);
    };
    let mut file = TextFile::read(ctx.host(), path)?;
    let line = format!("{variable}{layout}");
    let mut new = Some(line.as_str());
    let mut lines: Vec<_> = file
        .old
        .lines()
        .filter_map(|old| if old.trim().starts_with(variable) { new.take() } else { Some(old) })
        .collect();
    lines.extend(new);
    file.text = lines.join("\n") + "\n";
    file.save(ctx.host()).map(|()| layout)
}

/// Returns the layout of the X server that `DISPLAY` names.
#[function]
fn get_x(ctx: &Ctx) -> Result<String> {
    Ok(value_after(&answer(ctx, &Command::new("setxkbmap").arg("-query"))?, "layout:"))
}

/// Sets the layout of the X server that `DISPLAY` names, and returns it.
#[function]
fn set_x(
    ctx: &Ctx,
    /// The layout, such as `us`.
    layout: String,
) -> Result<String> {
    ctx.host().perform(&Command::new("setxkbmap").arg(checked(&layout)?)).map(|()| layout)
}

type Setter = fn(&Ctx, String) -> Result<String>;

fn inspect<'a>(ctx: &'a Ctx, layout: String, old: &str, whose: [&str; 2], set: Setter) -> Result<Inspection<'a>> {
    let [title, word] = whose;
    if checked(&layout)? == old {
        return settled(format!("{title} layout {layout} already set"));
    }
    let outcome = Outcome::changed(format!("Set {word} keyboard layout {layout}"), dict! { "layout" => &layout });
    let comment = format!("{title} layout {layout} needs to be set");
    Ok(Plan::new(comment, Dict::new(), move || set(ctx, layout).map(|_| outcome)).rehearsed().into())
}

/// Sets the console's layout.
#[derive(Params)]
#[manages(Setting)]
struct System {
    /// The layout, such as `us`.
    name: String,
}

impl State<Ctx> for System {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.name, &get_sys(ctx)?, ["System", "system"], set_sys)
    }
}

/// Sets the layout of the X server that `DISPLAY` names.
#[derive(Params)]
#[manages(Setting)]
struct Xorg {
    /// The layout, such as `us`.
    name: String,
}

impl State<Ctx> for Xorg {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.name, &get_x(ctx)?, ["XOrg", "XOrg"], set_x)
    }
}
