//! Puts the grains together: those detected, then the site's own modules, then the grains file, then the configuration.

use natron_data::regex::{Flags, Regex};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Result, SourceFile, Value, error, glob, merge};

use crate::Session;

impl Session {
    pub(crate) fn read_grains(&self) -> Dict {
        let opts = &self.config.opts;
        if opts.flag("skip_grains") {
            return Dict::new();
        }
        let grains = natron_host::grains::detect(opts);
        let add = |more: &Dict| match opts.flag("grains_deep_merge") {
            true => merge::update(&grains, more, false),
            false => grains.update(more),
        };
        // The site's modules may call functions that read the grains, and then see those so far.
        self.grains.borrow_mut().get_or_insert_with(|| grains.clone());
        self.python().grains(&grains).iter().for_each(add);
        // A query can do without the file. A state run cannot, and asks for itself.
        match self.host.on_real_machine(|| self.grains_file()) {
            Ok(written) => add(&written),
            Err(problem) => tracing::error!("{}", problem.context("the grains file is left out")),
        }
        for pattern in opts.get("grains_blacklist").and_then(|patterns| patterns.to_vec()).unwrap_or_default() {
            grains.map_mut().retain(|name, _| !is_blocked(&pattern.to_str(), &name.to_str()));
        }
        add(&self.config.grains.deep_copy());
        grains
    }

    /// Fails if the grains file is broken. Without its roles, the top file would give this minion other states.
    pub(crate) fn check_grains_file(&self) -> Result<()> {
        if self.config.opts.flag("skip_grains") || self.seed.grains.is_some() {
            return Ok(());
        }
        self.host
            .on_real_machine(|| self.grains_file())
            .map(drop)
            .map_err(|problem| problem.context("the grains file is broken"))
    }

    fn grains_file(&self) -> Result<Dict> {
        let path = self.config.conf_file.with_file_name("grains");
        let Some(text) = self.host.read_text_if_exists(&path)? else { return Ok(Dict::new()) };
        let source = SourceFile::new(&path.to_string_lossy(), &*text);
        match yaml::load_as(Dialect::Data, &text, &LineMap::Whole(source.id()))? {
            Value::Dict(grains) => Ok(grains),
            Value::None => Ok(Dict::new()),
            other => Err(error!("it holds {}, not a dictionary", other.describe()).at(source.line(1))),
        }
    }
}

/// An entry of `grains_blacklist` is a glob or a regular expression.
fn is_blocked(pattern: &str, name: &str) -> bool {
    glob::matches(pattern, name)
        || Regex::new(pattern, Flags::NONE).and_then(|regex| regex.fullmatch(name)).is_ok_and(|found| found.is_some())
}
