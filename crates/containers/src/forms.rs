//! The forms that Docker's arguments take in a tree, and those that its lists take in a result.

use jiff::Timestamp;
use natron_api::FromValue;
use natron_data::{Dict, Result, Value, bail, error};

/// A list, or text with commas between the items.
pub(crate) fn items(given: &Value) -> Vec<Value> {
    match given {
        Value::None => Vec::new(),
        Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect(),
        _ => given.to_vec().unwrap_or_else(|| vec![given.clone()]),
    }
}

pub(crate) fn words(given: &Value) -> Result<Vec<String>> {
    items(given).iter().map(String::from_value).collect()
}

/// A dictionary, or items that are each a dictionary or `KEY=VALUE`. A key alone has None.
pub(crate) fn pairs(given: &Value, separator: char) -> Result<Dict> {
    let all = Dict::new();
    for item in items(given) {
        match item.as_dict() {
            Some(entries) => entries.items().into_iter().for_each(|(key, value)| all.insert(key.to_str(), value)),
            None => match String::from_value(&item)?.split_once(separator) {
                Some((key, value)) => all.insert(key.trim(), value.trim()),
                None => all.insert(item.to_str(), ()),
            },
        }
    }
    Ok(all)
}

/// As [`pairs`], with each value as text.
pub(crate) fn text_pairs(given: &Value) -> Result<Dict> {
    Ok(pairs(given, '=')?.map_values(|value| if value.is_none() { "".into() } else { value.to_str().into() }))
}

/// A number of bytes, or text such as `512m` or `1.5GB`.
pub(crate) fn bytes(given: &Value) -> Result<i64> {
    let text = given.to_str().to_lowercase();
    let text = text.trim().trim_end_matches("ib").trim_end_matches('b');
    let power = text.chars().last().and_then(|unit| "kmgt".find(unit)).map_or(0, |index| index + 1);
    let number = text[..text.len() - power.min(1)].trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let number = number.ok_or_else(|| error!("expected a size, such as 512m"))?;
    Ok((number * 1024_f64.powi(power as i32)) as i64)
}

/// Each port of `80`, `53/udp` or `8000-8010`, and its protocol.
pub(crate) fn ports(text: &str) -> Result<(Vec<u16>, String)> {
    let (range, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    match (first.trim().parse::<u16>(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(((first..=last).collect(), protocol.to_lowercase())),
        _ => bail!("'{text}' is non-numeric or an invalid port range"),
    }
}

/// Docker's filters, in which each value is a list of text.
pub(crate) fn filters(given: Option<Dict>) -> Option<Dict> {
    let word = |item: &Value| if item.as_bool().is_some() { item.to_str().to_lowercase() } else { item.to_string() };
    given
        .filter(|given| !given.is_empty())
        .map(|given| given.map_values(|it| items(it).iter().map(word).collect::<Vec<_>>().into()))
}

pub(crate) fn size_text(size: i64) -> String {
    let mut scaled = size as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB", "TiB"].into_iter().filter(|_| size >= 1024) {
        if scaled < 1024.0 {
            return format!("{scaled:.1} {unit}");
        }
        scaled /= 1024.0;
    }
    format!("{size} bytes")
}

pub(crate) fn with_size_texts(entry: Dict) -> Dict {
    for key in ["Size", "VirtualSize"] {
        if let Some(size) = entry.get(key).and_then(|size| size.as_int()) {
            entry.insert(format!("{key}_Human"), size_text(size));
        }
    }
    entry
}

/// A list of containers or images as Salt gives it: by id, and with the time of each in two forms.
pub(crate) fn by_id(entries: Vec<Dict>) -> Dict {
    let entry = |entry: Dict| {
        if let Some(created) = entry.remove("Created") {
            let moment = created.as_int().and_then(|second| Timestamp::from_second(second).ok());
            let local =
                moment.map(|it| it.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string());
            entry.insert("Time_Created_Epoch", created);
            entry.insert("Time_Created_Local", local);
        }
        Some((entry.remove("Id")?, with_size_texts(entry)))
    };
    entries.into_iter().filter_map(entry).collect()
}

/// The twelve digits by which Docker shows an id.
pub(crate) fn short(id: &str) -> String {
    id.trim_start_matches("sha256:").chars().take(12).collect()
}

pub(crate) fn seconds_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::{bytes, ports};

    #[test]
    fn sizes_and_ports_are_read_or_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (number, (unit, factor)) = (
                random.i64(..4096).max(0),
                [("", 1), ("k", 1 << 10), ("MB", 1 << 20), ("GiB", 1 << 30)][random.usize(..4)],
            );
            assert_eq!(bytes(&format!("{number}{unit}").into()).unwrap(), number * factor);
            assert_eq!(ports(&format!("{number}-{}/UDP", number + 2)).unwrap().0.len(), 3);
            let noise: String =
                (0..random.usize(..5)).filter_map(|_| random.choice(['k', 'é', '-', '/', 'b', '.'])).collect();
            assert!(bytes(&noise.as_str().into()).is_err() && ports(&noise).is_err());
        }
    }
}
