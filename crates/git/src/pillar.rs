//! `git_pillar`: which trees a minion's pillar is compiled from.

use std::rc::Rc;

use natron_api::{Files, PillarRequest, PillarTree};
use natron_data::{Dict, Report, Result, Value, error, warning};

use crate::files::{Layers, Source};
use crate::remote::{Remote, Role};

/// The branch, or the environment, that stands for whichever the minion asks for.
const ASKED_FOR: &str = "__env__";

/// The trees to compile, in order, for the remotes under `git` in `ext_pillar`.
pub fn pillar_trees(remotes: &Value, opts: &Dict, request: &PillarRequest, report: &mut Report) -> Vec<PillarTree> {
    let remotes = report.check(Remote::list(Role::Pillar, remotes, opts)).unwrap_or_default();
    let mut found = Vec::new();
    for remote in remotes {
        let is_mounted = remote.text("mountpoint").is_some();
        let tree = read(remote, request, report);
        found.extend(report.check(tree).flatten().map(|tree| (tree, is_mounted)));
    }
    let includes = opts.get("git_pillar_includes").is_none_or(|own| own.is_truthy());
    // A mounted remote has no top file. It is there to be included from the others.
    let with_others = |(own, _): &(PillarTree, bool)| {
        let others = found.iter().map(|(other, _)| other).filter(|other| includes && other.saltenv == own.saltenv);
        let layers = [own].into_iter().chain(others).map(|tree| tree.files.clone()).collect();
        PillarTree { saltenv: own.saltenv.clone(), files: Rc::new(Layers(layers)) as Rc<dyn Files> }
    };
    found.iter().filter(|(_, is_mounted)| !is_mounted).map(with_others).collect()
}

fn read(remote: Remote, request: &PillarRequest, report: &mut Report) -> Result<Option<PillarTree>> {
    let asked = request.pillarenv.as_deref().or(request.saltenv.as_deref()).unwrap_or("base");
    let (base, span) = (remote.base(), remote.span);
    let branch = remote.branch.clone().or_else(|| remote.text("branch")).unwrap_or_else(|| "master".to_owned());
    let reference = match (branch == ASKED_FOR, remote.text("all_saltenvs")) {
        (false, _) => branch.clone(),
        (true, Some(fixed)) => fixed,
        (true, None) => if asked == "base" { &base } else { asked }.to_owned(),
    };
    let saltenv = match remote.text("env") {
        _ if branch == ASKED_FOR && remote.text("all_saltenvs").is_some() => asked.to_owned(),
        Some(named) if named == ASKED_FOR => asked.to_owned(),
        Some(named) => named,
        None if reference == base => "base".to_owned(),
        None => reference.clone(),
    };
    if request.pillarenv.as_ref().is_some_and(|only| *only != saltenv) {
        return Ok(None);
    }
    let source = Source::new(remote)?;
    let url = &source.remote.address.url;
    if !source.has_been_fetched() {
        // Salt goes on without it, and states then apply their defaults.
        return Err(error!("the git_pillar remote {url} has never been fetched").at(span));
    }
    let files = source.tree(&reference, &saltenv);
    if files.is_none() && branch != ASKED_FOR {
        report.push(warning!("the git_pillar remote {url} has no branch or tag `{reference}`").at(span));
    }
    Ok(files.map(|files| PillarTree { saltenv, files }))
}
