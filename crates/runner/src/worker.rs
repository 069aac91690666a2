//! What the master has its worker processes do.

use natron_api::{Args, PillarRequest};
use natron_config::MasterConfig;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, Value, bail};

use crate::{Family, Runner, password, pillar, react};

pub fn work(config: &MasterConfig, task: View<'_>) -> Result<Packed> {
    let text = |name| task.field(name).value().ok().filter(Value::is_truthy).map(|value| value.to_string());
    let runner = Runner::new(config.clone(), &text("user").unwrap_or_else(|| "root".to_owned()));
    let value = match task.text("do").unwrap_or_default() {
        "pillar" => {
            let overrides = Some(task.field("pillar_override").dict()).filter(|overrides| !overrides.is_empty());
            let request = PillarRequest { saltenv: text("saltenv"), pillarenv: text("pillarenv"), overrides };
            let pillar =
                pillar::compile(&runner, &text("id").unwrap_or_default(), task.field("grains").dict(), &request)?;
            if config.opts.flag("pillar_safe_render_error") {
                withhold_errors(&pillar);
            }
            pillar.into()
        }
        "tops" => pillar::session(&runner, &text("id").unwrap_or_default(), Dict::new(), Some(Dict::new()))?
            .master_tops()?
            .into(),
        "runner" => {
            let (name, args) = (text("fun").unwrap_or_default(), arguments(task.field("arg").value()?));
            runner
                .run(Family::Runner, &name, args)
                .unwrap_or_else(|problem| runner.explain(Family::Runner, &name, &problem).into())
        }
        "call" => {
            let family = match task.text("family") {
                Some("runner") => Family::Runner,
                Some("wheel") => Family::Wheel,
                _ => bail!("a call is to a runner or to a wheel function"),
            };
            let runner =
                Runner { jid: text("jid").unwrap_or_default(), is_kept: task.field("keep").is_truthy(), ..runner };
            let report = runner.report(family, &text("fun").unwrap_or_default(), arguments(task.field("arg").value()?));
            return crate::pack_result(&report.into());
        }
        "react" => react::react(&runner, task)?,
        "password" => {
            let [eauth, name, given] = ["eauth", "username", "password"].map(|key| task.text(key).unwrap_or_default());
            password::check(config, eauth, name, given)?.into()
        }
        other => bail!("a worker cannot do `{other}`"),
    };
    Packed::from_value(&value)
}

/// Arguments come as they travel, or as words.
pub(crate) fn arguments(arg: Value) -> Args {
    let mut args = Args::default();
    for item in arg.to_vec().unwrap_or_default() {
        match (
            item.as_dict().filter(|named| named.remove("__kwarg__").is_some()),
            item.as_str().and_then(natron_api::words::named),
        ) {
            (Some(named), _) => args.named.update(named),
            (_, Some((name, text))) => args.named.insert(name, natron_api::words::typed(text)),
            _ => args.positional.push(item.clone()),
        }
    }
    args
}

/// An error may quote a file that holds other minions' secrets. The master's log has all of it.
fn withhold_errors(pillar: &Dict) {
    let Some(errors) = pillar.get("_errors").and_then(|errors| errors.to_vec()) else { return };
    let brief = |error: &Value| {
        let text = error.to_str();
        let line = text.lines().next().unwrap_or_default();
        match line.find("failed").filter(|_| line.starts_with("Rendering SLS")) {
            Some(at) => format!("{}failed. Please see master log for details.", &line[..at]),
            None if line.starts_with("Specified SLS") => line.to_owned(),
            None => "Pillar failed to render. Please see master log for details.".to_owned(),
        }
    };
    pillar.insert("_errors", errors.iter().map(brief).collect::<Vec<_>>());
}
