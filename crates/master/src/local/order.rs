//! A job as it is asked for.

use std::time::Duration;

use natron_api::Args;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, Value, dict, packed};

use crate::select::Aim;

#[derive(Clone, Debug)]
pub struct Order {
    pub aim: Aim,
    /// A name, or a list of them.
    pub fun: Packed,
    /// A list of arguments, or one such list for each name.
    pub arg: Packed,
    /// Who the job is recorded as coming from. With none, it is the caller's account.
    pub user: Option<String>,
    /// More fields for the minions, such as `metadata`.
    pub extra: Packed,
    pub timeout: Option<Duration>,
    pub gather_job_timeout: Option<Duration>,
    /// How long to keep it for minions that are not connected.
    pub deliver_within: Option<Duration>,
    /// Leaves out the minions that the target means and that are not among these.
    pub only: Option<Vec<String>>,
}

/// A job that the master has stored, or a target that means nobody.
#[derive(Clone, Debug, Default)]
pub struct Published {
    /// Empty if there are no minions.
    pub jid: String,
    pub minions: Vec<String>,
    /// The ids in a list that have no accepted key.
    pub missing: Vec<String>,
    pub warnings: Vec<String>,
}

fn texts(list: View<'_>) -> Vec<String> {
    list.texts().map(str::to_owned).collect()
}

impl Order {
    pub fn new(aim: Aim, function: &str, args: &Args) -> Result<Self> {
        let arg = Packed::from_value(&Self::arguments(args))?;
        Ok(Self { arg, fun: Packed::of(function), ..Self::read(aim.fields().finish().view()) })
    }

    /// Arguments as they travel: a list, with the named ones in a marked dictionary at its end.
    pub fn arguments(args: &Args) -> Value {
        let named = dict! { "__kwarg__" => true };
        named.update(&args.named);
        args.positional.iter().cloned().chain((named.len() > 1).then(|| named.into())).collect::<Vec<_>>().into()
    }

    /// Each function, with its arguments.
    pub fn calls(&self) -> Result<Vec<(String, Vec<Value>)>> {
        let list = |arg: View<'_>| Ok(arg.value()?.to_vec().unwrap_or_default());
        match self.fun.view().as_str() {
            Some(function) => Ok(vec![(function.to_owned(), list(self.arg.view())?)]),
            None => {
                let args = self.arg.view().items().chain(std::iter::repeat(View::NIL));
                self.fun
                    .view()
                    .items()
                    .zip(args)
                    .map(|(name, arg)| Ok((name.value()?.to_string(), list(arg)?)))
                    .collect()
            }
        }
    }

    pub(crate) fn fields(&self) -> Map {
        let seconds = |duration: Option<Duration>| duration.map(|duration| duration.as_secs_f64());
        (self.aim.fields().with("fun", &self.fun).with("arg", &self.arg).with("user", &self.user))
            .with("extra", &self.extra)
            .with("timeout", seconds(self.timeout))
            .with("gather_job_timeout", seconds(self.gather_job_timeout))
            .with("deliver_within", seconds(self.deliver_within))
            .with("only", &self.only)
    }

    pub(crate) fn read(fields: View<'_>) -> Self {
        const LONGEST: f64 = 366.0 * 86400.0;
        let duration =
            |name| Some(Duration::from_secs_f64(fields.field(name).as_float().filter(|own| *own > 0.0)?.min(LONGEST)));
        Self {
            aim: Aim::read(fields),
            fun: fields.field("fun").to_packed(),
            arg: fields.get("arg").filter(|arg| arg.is_list()).map_or_else(|| Packed::of([(); 0]), View::to_packed),
            user: fields.text("user").map(str::to_owned),
            extra: fields.field("extra").to_packed(),
            timeout: duration("timeout"),
            gather_job_timeout: duration("gather_job_timeout"),
            deliver_within: duration("deliver_within"),
            only: fields.get("only").filter(|only| only.is_list()).map(texts),
        }
    }
}

impl Published {
    pub(crate) fn pack(&self) -> Packed {
        packed! { "jid" => self.jid, "minions" => self.minions, "missing" => self.missing, "warnings" => self.warnings }
    }

    pub(crate) fn read(fields: View<'_>) -> Self {
        let [minions, missing, warnings] = ["minions", "missing", "warnings"].map(|name| texts(fields.field(name)));
        Self { jid: fields.text("jid").unwrap_or_default().to_owned(), minions, missing, warnings }
    }
}
