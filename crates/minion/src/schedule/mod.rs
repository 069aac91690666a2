//! When scheduled jobs run, and where they are kept.

mod cron;
mod moment;
mod saved;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Zoned};
use natron_api::dates::ISO_TIME;
use natron_config::LinkConfig;
use natron_data::{Dict, Result, Value, bail, dict, error};
pub(crate) use saved::Saved;

use self::cron::Cron;
use self::moment::Moment;

const UNITS: [(&str, f64); 4] = [("seconds", 1.0), ("minutes", 60.0), ("hours", 3600.0), ("days", 86400.0)];

/// The other keys of a scheduled job.
const KEYS: &[&str] = &[
    "after",
    "args",
    "cron",
    "enabled",
    "function",
    "jid_include",
    "job_args",
    "job_kwargs",
    "kwargs",
    "maxrunning",
    "metadata",
    "name",
    "once",
    "once_fmt",
    "range",
    "return_config",
    "return_job",
    "return_kwargs",
    "returner",
    "run_explicit",
    "run_on_start",
    "skip_during_range",
    "skip_explicit",
    "splay",
    "until",
    "when",
];

enum Rhythm {
    Every(SignedDuration),
    Cron(Cron),
    At(Vec<Moment>),
}

/// A stretch of time that a job must be inside, or outside.
struct Window {
    start: Option<Moment>,
    end: Option<Moment>,
    is_barred: bool,
}

/// A scheduled job, checked.
pub(crate) struct Timing {
    pub function: String,
    pub most_running: usize,
    rhythm: Rhythm,
    runs_on_start: bool,
    /// The least and the most seconds to wait beyond each time.
    splay: (f64, f64),
    windows: Vec<Window>,
    /// Single turns that are left out, and single runs besides.
    skips: Vec<DateTime>,
    extras: Vec<DateTime>,
}

/// The jobs that options ask for.
pub(crate) fn upkeep(opts: &Dict, link: &LinkConfig, pillar_has_mine: bool) -> Dict {
    let jobs = Dict::new();
    let add = |name: &str, function: &str, interval: std::time::Duration, at_once: bool, reports: bool| {
        if !interval.is_zero() {
            let job = dict! { "function" => function, "seconds" => interval.as_secs_f64(), "enabled" => true };
            job.update(&dict! { "run_on_start" => at_once, "return_job" => reports });
            jobs.insert(name, job);
        }
    };
    if opts.flag("mine_functions") || pillar_has_mine {
        add("__mine_interval", "mine.update", link.mine_interval, true, opts.flag("mine_return_job"));
    }
    add("__update_grains", "saltutil.refresh_grains", link.grains_refresh_every, false, false);
    jobs
}

/// Whether the time is now between a range's `start` and `end`.
pub(crate) fn is_within(range: &Value) -> Result<bool> {
    let windows = Window::parse_all(&|key| (key == "range").then(|| range.clone()))?;
    Ok(windows.iter().all(|window| window.holds(&Zoned::now()) != window.is_barred))
}

fn seconds(key: &str, value: &Value) -> Result<f64> {
    const CENTURY: f64 = 3.2e9;
    let number = value.as_float().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| (0.0..CENTURY).contains(number)).ok_or_else(|| error!("`{key}` must be a number from 0 up"))
}

impl Timing {
    pub fn parse(job: &Dict) -> Result<Self> {
        let known = || KEYS.iter().copied().chain(UNITS.map(|(unit, _)| unit));
        for (key, _) in job.items().iter().filter(|(key, value)| !value.is_none() && !key.to_str().starts_with('_')) {
            if !known().any(|known| key == known) {
                return Err(
                    error!("Natron does not support `{key}` in a scheduled job").suggest(&key.to_str(), known())
                );
            }
        }
        let given = |key: &str| job.get(key).filter(|value| !value.is_none());
        let (lists, dicts) = (["args", "job_args"], ["kwargs", "job_kwargs", "metadata", "return_kwargs"]);
        if let Some(key) = lists.into_iter().find(|key| given(key).is_some_and(|value| value.to_vec().is_none())) {
            bail!("`{key}` must be a list");
        } else if let Some(key) =
            dicts.into_iter().find(|key| given(key).is_some_and(|value| value.as_dict().is_none()))
        {
            bail!("`{key}` must be a dictionary");
        }
        let rhythm = Rhythm::parse(&given)?;
        Ok(Self {
            function: job.get_str("function").ok_or_else(|| error!("it names no `function`"))?.to_string(),
            most_running: given("maxrunning").map_or(Ok(1.0), |most| seconds("maxrunning", &most))? as usize,
            runs_on_start: given("run_on_start").map_or(matches!(rhythm, Rhythm::Every(_)), |runs| runs.is_truthy()),
            rhythm,
            splay: splay(given("splay"))?,
            windows: Window::parse_all(&given)?,
            skips: explicit_times(&given, "skip_explicit")?,
            extras: explicit_times(&given, "run_explicit")?,
        })
    }

    /// When a job that has just been scheduled runs.
    pub fn first(&self, now: &Zoned) -> Option<Zoned> {
        if self.runs_on_start { Some(now.clone()) } else { self.next(now) }
    }

    pub fn next(&self, after: &Zoned) -> Option<Zoned> {
        match &self.rhythm {
            Rhythm::Every(interval) => after.checked_add(*interval).ok(),
            Rhythm::Cron(cron) => cron.next(after),
            Rhythm::At(moments) => moments.iter().filter_map(|moment| moment.next(after)).min(),
        }
    }

    /// A time, and the same with a fresh splay.
    pub fn splayed(&self, time: Zoned) -> (Zoned, Zoned) {
        let (least, most) = self.splay;
        let later = time.saturating_add(SignedDuration::from_secs_f64(least + (most - least) * fastrand::f64()));
        (time, later)
    }

    /// Whether a turn is left out. It may be named by its time with or without the splay.
    pub fn skips(&self, (planned, splayed): &(Zoned, Zoned)) -> bool {
        let second = |time: &Zoned| time.datetime() - SignedDuration::from_nanos(time.subsec_nanosecond().into());
        [planned, splayed].into_iter().any(|time| self.skips.contains(&second(time)))
    }

    pub fn next_extra(&self, after: &Zoned) -> Option<Zoned> {
        self.extras.iter().filter_map(|time| Moment::from(*time).next(after)).min()
    }

    pub fn allows(&self, now: &Zoned) -> bool {
        self.windows.iter().all(|window| window.holds(now) != window.is_barred)
    }
}

type Given<'a> = &'a dyn Fn(&str) -> Option<Value>;

impl Rhythm {
    fn parse(given: Given<'_>) -> Result<Self> {
        let parts =
            UNITS.iter().filter_map(|(unit, size)| Some(seconds(unit, &given(unit)?).map(|count| count * size)));
        let interval = parts.collect::<Result<Vec<_>>>()?.into_iter().reduce(|sum, part| sum + part);
        Ok(match (interval, given("cron"), given("when"), given("once")) {
            (Some(interval), None, None, None) => Self::Every(SignedDuration::from_secs_f64(interval.max(1.0))),
            (None, Some(line), None, None) => Self::Cron(Cron::parse(&line.to_str())?),
            (None, None, Some(when), None) => {
                Self::At(when.to_vec().unwrap_or_else(|| vec![when]).iter().map(Moment::parse).collect::<Result<_>>()?)
            }
            (None, None, None, Some(once)) => Self::At(vec![match given("once_fmt") {
                Some(format) => Moment::parse_as(&once.to_str(), &format.to_str())?,
                None => Moment::parse(&once)?,
            }]),
            // It runs at the start if it asks to, and through `schedule.run_job`.
            (None, None, None, None) => Self::At(Vec::new()),
            _ => bail!("Unable to use more than one of an interval, `cron`, `when` and `once`"),
        })
    }
}

/// A list of `time` with `time_fmt`.
fn explicit_times(given: Given<'_>, key: &str) -> Result<Vec<DateTime>> {
    let read = |entry: &Value| {
        let entry = entry.as_dict()?;
        let format = entry.get_str("time_fmt").unwrap_or_else(|| ISO_TIME.into());
        DateTime::strptime(&*format, &*entry.get("time")?.to_str()).ok()
    };
    let times = given(key).map_or(Some(Vec::new()), |entries| entries.to_vec()?.iter().map(read).collect());
    times.ok_or_else(|| error!("`{key}` must be a list, each with a `time` in the form of its `time_fmt`"))
}

fn splay(value: Option<Value>) -> Result<(f64, f64)> {
    let (least, most) = match value {
        None => (0.0, 0.0),
        Some(Value::Dict(range)) => {
            let bound = |key| seconds("splay", &range.get(key).unwrap_or_default());
            (bound("start")?, bound("end")?)
        }
        Some(most) => (0.0, seconds("splay", &most)?),
    };
    if least <= most { Ok((least, most)) } else { bail!("`splay` must not end before it starts") }
}

impl Window {
    fn parse_all(given: Given<'_>) -> Result<Vec<Self>> {
        let moment = |value: Option<Value>| value.as_ref().map(Moment::parse).transpose();
        let mut windows = vec![
            Self { start: moment(given("after"))?, end: None, is_barred: false },
            Self { start: None, end: moment(given("until"))?, is_barred: false },
        ];
        for (key, is_barred) in [("range", false), ("skip_during_range", true)] {
            let Some(range) = given(key) else { continue };
            let range = range.as_dict().filter(|range| range.flag("start") && range.flag("end"));
            let range = range.ok_or_else(|| error!("`{key}` must have a `start` and an `end`"))?;
            let (start, end) = (moment(range.get("start"))?, moment(range.get("end"))?);
            windows.push(Self { start, end, is_barred: is_barred || range.flag("invert") });
        }
        Ok(windows)
    }

    fn holds(&self, now: &Zoned) -> bool {
        let [start, end] = [&self.start, &self.end].map(|moment| moment.as_ref().map(|moment| moment.around(now)));
        let (has_begun, has_ended) =
            (start.is_none_or(|start| start <= now.datetime()), end.is_some_and(|end| end < now.datetime()));
        // One that ends before it starts runs through midnight.
        if start.zip(end).is_some_and(|(start, end)| end < start) {
            has_begun || !has_ended
        } else {
            has_begun && !has_ended
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(job: Dict) -> Result<Timing> {
        job.insert("function", "test.ping");
        Timing::parse(&job)
    }

    #[test]
    fn ranges_bar_and_allow() {
        let night = dict! { "start" => "10:00pm", "end" => "6am" };
        let at = |hour: u8| format!("2026-01-01T{hour:02}:30:00+00:00[+00:00]").parse::<Zoned>().unwrap();
        let hours = |timing: Timing| [5, 6, 21, 22].map(|hour| timing.allows(&at(hour)));
        assert_eq!(hours(timing(dict! { "hours" => 1, "range" => &night }).unwrap()), [true, false, false, true]);
        assert_eq!(
            hours(timing(dict! { "hours" => 1, "skip_during_range" => night }).unwrap()),
            [false, true, true, false]
        );
        assert_eq!(
            hours(timing(dict! { "hours" => 1, "until" => "1/1/2026 7:00am" }).unwrap()),
            [true, true, false, false]
        );
    }

    #[test]
    fn what_is_not_understood_is_named() {
        let problem = |job| timing(job).err().unwrap().to_string();
        assert!(problem(dict! { "minuts" => 5 }).contains("minutes"));
        assert!(problem(dict! { "return_kwargs" => "mysql" }).contains("`return_kwargs`"));
        assert!(problem(dict! { "seconds" => 5, "cron" => "* * * * *" }).contains("more than one"));
        assert!(problem(dict! { "seconds" => f64::NAN }).contains("`seconds`"));
    }
}
