//! The states that change nothing, and fail when a measurement is out of bounds.

use natron_api::{Args, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bail, dict, error};

use super::space;
use crate::Ctx;

fn verdict(problem: Option<String>, fine: &str, data: impl Into<Value>) -> Result<Inspection<'static>> {
    let outcome = problem.map_or_else(|| Outcome::unchanged(fine), |problem| Outcome::failed(problem, Dict::new()));
    Ok(outcome.with("data", data).into())
}

#[derive(Params)]
struct Bounds {
    /// The most that it may be.
    maximum: Option<Value>,
    /// The least that it may be.
    minimum: Option<Value>,
}

impl Bounds {
    /// Which bound a number is past, if any, and that bound.
    fn passed(&self, found: f64) -> Result<Option<(&'static str, f64)>> {
        let number = |bound: &Value| {
            let text = bound.to_str();
            text.trim_end_matches(['%', 'K', 'B', ' ']).parse::<f64>().map_err(|_| error!("`{text}` is not a number"))
        };
        let (least, most) =
            (self.minimum.as_ref().map(number).transpose()?, self.maximum.as_ref().map(number).transpose()?);
        if least.zip(most).is_some_and(|(least, most)| least >= most) {
            bail!("minimum must be less than maximum");
        }
        let below = least.filter(|least| found < *least).map(|least| ("below minimum", least));
        Ok(below.or(most.filter(|most| found > *most).map(|most| ("above maximum", most))))
    }
}

/// Fails unless a load average is within bounds.
#[derive(Params)]
pub(super) struct LoadAverage {
    /// `1-min`, `5-min` or `15-min`.
    name: String,
    bounds: Bounds,
}

impl State<Ctx> for LoadAverage {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let load =
            ctx.call("status.loadavg", Args::default())?.as_dict().and_then(|all| all.get(&*self.name)?.as_float());
        let load = load.ok_or_else(|| error!("Requested load average {} not available", self.name))?;
        let problem = self.bounds.passed(load)?.map(|(how, bound)| format!("Load avg is {how} of {bound} at {load}"));
        verdict(problem, "Load avg in acceptable range", load)
    }
}

/// Fails unless a process is running.
#[derive(Params)]
pub(super) struct Process {
    /// A regular expression for its command line.
    name: String,
}

impl State<Ctx> for Process {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (pids, name) = (ctx.call("status.pid", Args::of([&self.name]))?, self.name);
        let problem = (!pids.is_truthy()).then(|| format!("Process signature \"{name}\" not found "));
        verdict(problem, &format!("Process signature \"{name}\" was found "), pids)
    }
}

/// Fails unless the use of a file system is within bounds.
#[derive(Params)]
pub(super) struct Disk {
    /// Any path on it.
    name: String,
    bounds: Bounds,
    /// The bounds are in kilobytes, and not percentages.
    #[default(false)]
    absolute: bool,
    /// The bounds are on the space that is free, and not on what is used.
    #[default(false)]
    free: bool,
}

impl State<Ctx> for Disk {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let [total, free, available] = space(ctx, &self.name)?.map(|bytes| bytes / 1024);
        let used = total.saturating_sub(free);
        let capacity = (used * 100).div_ceil((used + available).max(1));
        let (unit, [taken, left]) =
            if self.absolute { ("KB", [used, available]) } else { ("%", [capacity, 100 - capacity]) };
        let (what, found) = if self.free { ("available", left) } else { ("used", taken) };
        let passed = self.bounds.passed(found as f64)?;
        let problem =
            passed.map(|(how, bound)| format!("Disk {what} space is {how} of {bound} {unit} at {found} {unit}"));
        let data = dict! {
            "1K-blocks" => total.to_string(), "used" => used.to_string(), "available" => available.to_string(), "capacity" => format!("{capacity}%"),
        };
        verdict(problem, "Disk used space in acceptable range", data)
    }
}
