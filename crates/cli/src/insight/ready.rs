//! `natron ready`.

use std::path::{Path, PathBuf};

use natron_config::{MasterConfig, MinionConfig, unknown_options};
use natron_data::{Diagnostic, Dict, Result, bail, error};
use natron_insight::Answer;
use natron_insight::ready::{Options, Question};
use natron_runner::{Family, names_of};

use super::setting::{self, Setting};
use super::trees::{GRAINS, with_progress};
use super::{Command, Request};
use crate::Failure;
use crate::optparse::Takes::Many;
use crate::optparse::flag;

pub(super) const READY: Command = Command {
    name: "ready",
    about: "Say whether a site can move from Salt, and what it must install first",
    usage: "\n\nReads the trees and the configuration, and changes nothing. It lists each name that they use, and each state\n\
            whose result would not be Salt's. It exits with 1 if anything is missing.",
    flags: &[
        GRAINS,
        &[flag(
            "--minion-config",
            "minion_config",
            Many("DIR"),
            "Also read this copy of a minion's /etc/salt; it may be repeated",
        )],
    ],
    formats: &["text", "json"],
    run: ready,
};

fn ready(request: &Request) -> Result<Answer, Failure> {
    if let Some(word) = request.words.first() {
        return Err(
            request.misuse(error!("it takes only options").hint(format!("for a tree, write `--file-root {word}`")))
        );
    }
    let (setting, minions) = Setting::read(&request.options, None)?;
    let own = setting::config_dir(&request.options)?;
    let mut options = Vec::new();
    if has_role(&own, "master") {
        let master = MasterConfig::load(&own, &Dict::new())?;
        master.check_includes()?;
        options.push(described(&master.opts, [master.lacks(), natron_rest::lacks(&master)].concat())?);
    }
    for directory in minion_directories(own, &request.options)? {
        let minion = MinionConfig::load(&directory, &setting::overrides(None))?;
        minion.check_includes()?;
        options.push(described(&minion.opts, minion.lacks())?);
    }
    let question = Question {
        configure: &|| setting.configure(),
        minions: &minions,
        options,
        runners: names_of(Family::Runner),
        wheels: names_of(Family::Wheel),
    };
    Ok(with_progress(|progress| natron_insight::ready::ready(&question, progress))?.answer())
}

fn has_role(directory: &Path, role: &str) -> bool {
    directory.join(role).is_file() || directory.join(format!("{role}.d")).is_dir()
}

fn minion_directories(own: PathBuf, options: &Dict) -> Result<Vec<PathBuf>> {
    let named = setting::directories(options, "minion_config")?;
    if let Some(empty) = named.iter().find(|directory| !has_role(directory, "minion")) {
        bail!("{} has neither `minion` nor `minion.d`", empty.display());
    }
    Ok(Some(own).filter(|own| has_role(own, "minion")).into_iter().chain(named).collect())
}

fn described(opts: &Dict, lacks: Vec<Diagnostic>) -> Result<Options> {
    Ok(Options { opts: opts.clone(), lacks, unknown: unknown_options(opts)? })
}
