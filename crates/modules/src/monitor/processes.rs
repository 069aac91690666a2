//! The process table, from `/proc`.

use natron_data::Result;

use super::{fields, number};
use crate::Ctx;

pub(super) struct Process {
    pub pid: u32,
    pub parent: u64,
    pub name: String,
    pub arguments: Vec<String>,
    pub user: String,
    pub state: String,
    pub threads: u64,
}

impl Process {
    /// Nothing if it has ended.
    pub fn read(ctx: &Ctx, pid: u32) -> Option<Self> {
        let read =
            |file| Some(String::from_utf8_lossy(&ctx.host().read(format!("/proc/{pid}/{file}")).ok()?).into_owned());
        let status = read("status")?;
        let field = |wanted| fields(&status).find(|(name, _)| *name == wanted).map(|(_, value)| value);
        let arguments: Vec<_> = read("cmdline")?.split_terminator('\0').map(str::to_owned).collect();
        let short = field("Name")?;
        let uid = number(field("Uid")?.split_whitespace().next()) as u32;
        // The kernel cuts a name at fifteen characters.
        let whole = arguments
            .first()
            .and_then(|program| program.rsplit('/').next())
            .filter(|whole| short.len() >= 15 && whole.starts_with(short));
        Some(Self {
            pid,
            parent: number(field("PPid")),
            name: whole.unwrap_or(short).to_owned(),
            user: ctx.host().user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name.clone()),
            state: field("State")?.split(['(', ')']).nth(1)?.replace(' ', "-"),
            threads: number(field("Threads")),
            arguments,
        })
    }

    pub fn command_line(&self) -> String {
        if self.arguments.is_empty() { format!("[{}]", self.name) } else { self.arguments.join(" ") }
    }
}

pub(super) fn pids(ctx: &Ctx) -> Result<Vec<u32>> {
    let mut pids: Vec<_> =
        ctx.host().read_dir("/proc")?.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
    pids.sort_unstable();
    Ok(pids)
}

/// Every process but this one, whose own command line holds whatever is being searched for.
pub(super) fn others(ctx: &Ctx) -> Result<Vec<Process>> {
    Ok(pids(ctx)?
        .into_iter()
        .filter(|pid| *pid != std::process::id())
        .filter_map(|pid| Process::read(ctx, pid))
        .collect())
}
