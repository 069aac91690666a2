//! `decrypt_pillar`: the parts of the finished pillar that go through a renderer such as `gpg`.

use natron_api::decrypt;
use natron_data::{Dict, Report, Result, Value};

use crate::Tree;

impl Tree<'_> {
    pub(super) fn decrypt(&self, pillar: &Dict, report: &mut Report) {
        let Some(listed) = self.config.opts.get("decrypt_pillar").filter(Value::is_truthy) else { return };
        let keys = |entry: Value| entry.as_dict().map_or_else(|| vec![(entry.clone(), Value::None)], Dict::items);
        for (key, renderer) in listed.to_vec().unwrap_or_else(|| vec![listed]).into_iter().flat_map(keys) {
            if let Err(problem) = self.decrypt_key(pillar, &key.to_str(), renderer) {
                report.push(problem.context(format_args!("Failed to decrypt pillar key '{key}'")));
            }
        }
    }

    fn decrypt_key(&self, pillar: &Dict, key: &str, renderer: Value) -> Result<()> {
        let option =
            |name, usual: &str| self.config.opts.get(name).filter(Value::is_truthy).unwrap_or_else(|| usual.into());
        let delimiter = option("decrypt_pillar_delimiter", ":").to_str();
        let mut path = Vec::from_iter(key.split(&*delimiter));
        let last = path.pop().unwrap_or_default();
        let Some(parent) = path.iter().try_fold(pillar.clone(), |parent, part| parent.get_dict(part)) else {
            return Ok(());
        };
        let Some(entry) = parent.entry(last) else { return Ok(()) };
        let renderer = if renderer.is_truthy() { renderer } else { option("decrypt_pillar_default", "gpg") };
        let decrypted = decrypt(&*self.scope.functions, &self.config.opts, &renderer.to_str(), entry.value);
        parent.insert_at(last, decrypted.map_err(|problem| problem.at(entry.span))?, entry.span);
        Ok(())
    }
}
