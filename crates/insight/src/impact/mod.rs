//! `natron impact`: what a change to the trees would do to each minion.

mod compare;
mod outline;
mod report;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use natron_api::Files;
use natron_data::Result;
use natron_target::Target;

use self::compare::{Effect, Side, Verdict};
use self::report::Groups;
use crate::files::Questions;
use crate::fleet::share_out;
use crate::job::{Job, Site};
use crate::outlook::{Outlook, Pillar};
use crate::{Answer, Configure, Minion, Progress};

/// What to compare, and for whom.
pub struct Proposal<'a> {
    pub present: Configure<'a>,
    pub proposed: Configure<'a>,
    pub minions: &'a [Minion],
    /// A compound target, which is matched as things are at present.
    pub target: Option<&'a str>,
    /// Show what looks like a secret too.
    pub unmask: bool,
}

pub fn impact(proposal: &Proposal<'_>, progress: Progress<'_>) -> Result<Answer> {
    let parts = share_out(proposal.minions, progress, |queue| {
        let (pair, mut groups) = (Pair::open(proposal)?, Groups::default());
        let parse = |target| Target::resolve("compound", target, ":", &pair.present.config.opts);
        let target = proposal.target.map(parse).transpose()?;
        for (index, minion) in queue {
            if target.as_ref().is_none_or(|target| pair.present.judge(target, minion, |it| target.matches(it))) {
                groups.add(index, &minion.id, pair.effect(minion));
            }
        }
        Ok(groups)
    })?;
    let python = Pair::open(proposal)?.changed_python()?;
    parts.into_iter().fold(Groups::default(), Groups::join).answer(proposal.minions, &python)
}

struct Pair {
    present: Site,
    proposed: Site,
    unmask: bool,
    are_alike: OnceCell<bool>,
}

impl Pair {
    fn open(Proposal { present, proposed, unmask, .. }: &Proposal<'_>) -> Result<Self> {
        let (present, proposed) = (Site::open(*present)?, Site::open(*proposed)?);
        Ok(Self { present, proposed, unmask: *unmask, are_alike: OnceCell::new() })
    }

    /// Whether the state trees are the same in every file.
    fn are_alike(&self) -> bool {
        let (ours, theirs) = (&self.present.shelf, &self.proposed.shelf);
        *self.are_alike.get_or_init(|| Questions::whole(ours).is_ok_and(|all| ours.agrees(theirs, &all)))
    }

    fn effect(&self, minion: &Minion) -> Effect {
        let first = self.compare(minion, false);
        // A change may be in the branch that a stand-in did not take.
        let is_open = matches!(first.verdict, Verdict::Unknown | Verdict::Same) && first.has_supposed;
        let tells_more = |second: &Effect| second.verdict < first.verdict.min(Verdict::StaysBroken);
        is_open.then(|| self.compare(minion, true)).filter(tells_more).unwrap_or(first)
    }

    fn compare(&self, minion: &Minion, supposes_nothing: bool) -> Effect {
        let job = |site| Site::job(site, minion).supposing_nothing(supposes_nothing);
        let old_job = job(&self.present);
        self.present.shelf.asked.take();
        let old_pillar = Pillar::of(&old_job);
        let has_own_pillar = self.present.config.pillar_roots != self.proposed.config.pillar_roots;
        let own_pillar = has_own_pillar.then(|| job(&self.proposed)).map(|job| (Pillar::of(&job), job));
        let old = Outlook::of(&old_job, &old_pillar);
        // With the same pillar, and the same text in every file that was read, nothing can differ.
        let has_same_pillar = own_pillar.as_ref().is_none_or(|(new, _)| new.is_surely(&old_pillar));
        let reads_the_same = || match old.trouble.is_partial {
            // A live minion would go on to read more.
            true => self.are_alike(),
            false => self.present.shelf.agrees(&self.proposed.shelf, &self.present.shelf.asked.take()),
        };
        if has_same_pillar && reads_the_same() {
            return Effect::of_no_change(&old);
        }
        let (new_pillar, new_job) = own_pillar.unwrap_or_else(|| (old_pillar.clone(), job(&self.proposed)));
        self.proposed.shelf.asked.take();
        let new = Outlook::of(&new_job, &new_pillar);
        let masker = |job: &Job<'_>, pillar: &Pillar, outlook: &Outlook| {
            (!self.unmask).then(|| job.masker(&pillar.data, &outlook.sources))
        };
        let old_side = Side::new(&old, masker(&old_job, &old_pillar, &old));
        let new_side = Side::new(&new, masker(&new_job, &new_pillar, &new));
        Effect::between(&old_side, &new_side)
    }

    /// The site's own modules that differ. What they do is not known, as they are not run.
    fn changed_python(&self) -> Result<BTreeSet<String>> {
        let (mut changed, shelves) = (BTreeSet::new(), [&self.present.shelf, &self.proposed.shelf]);
        for shelf in shelves {
            for saltenv in shelf.environments() {
                for path in shelf.list(&saltenv, "_")?.files.iter().filter(|path| path.ends_with(".py")) {
                    let [old, new] = shelves.map(|shelf| shelf.read(&saltenv, path));
                    changed.extend((old? != new?).then(|| path.clone()));
                }
            }
        }
        Ok(changed)
    }
}
