//! Writes values as Salt's safe dumper does.

use std::collections::HashMap;
use std::ffi::CString;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::scalar::Type;
use super::sys::{Emitter, Spelling};
use crate::{Dict, DictKind, Result, Value, error, float_repr, order};

/// PyYAML's options of the same names. The defaults are those of Salt's `safe_dump`.
#[derive(Clone, Debug)]
pub struct DumpOptions {
    /// `default_flow_style`. With `None`, only lists and dicts that hold nothing but scalars are written in brackets.
    pub flow_style: Option<bool>,
    /// From 2 to 9. Any other number means 2.
    pub indent: i64,
    /// Where long lines are folded. A negative number means nowhere.
    pub width: i64,
    pub allow_unicode: bool,
    /// Sorts the keys of [`crate::DictKind::Plain`] dicts.
    pub sort_keys: bool,
    /// Sorts those of [`crate::DictKind::Ordered`] dicts too, as the `yaml` serializer does.
    pub sort_ordered: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
}

impl Default for DumpOptions {
    fn default() -> Self {
        Self {
            flow_style: None,
            indent: 2,
            width: 80,
            allow_unicode: true,
            sort_keys: true,
            sort_ordered: false,
            explicit_start: false,
            explicit_end: false,
        }
    }
}

/// One document, ending in a newline. A list or dict that is reached twice gets an anchor.
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String> {
    value.check_size()?;
    let (text, escapes) = emit(value, options, Some(Vec::new()))?;
    if text.matches(STAND_IN_ESCAPED).count() != escapes.len() {
        // The data spells out the stand-in itself. Its emoji stay as they are, which reads back the same.
        return Ok(emit(value, options, None)?.0);
    }
    let escapes = escapes.iter().map(|c| format!("\\U{:08X}", u32::from(*c))).chain([String::new()]);
    Ok(text.split(STAND_IN_ESCAPED).zip(escapes).fold(String::new(), |out, (piece, escape)| out + piece + &escape))
}

/// Salt's libyaml escapes emoji and all else past U+FFFF, and this one does not. So it is handed two characters that it
/// does escape, which take as many bytes going in and as many columns coming out, and they are swapped afterwards.
const STAND_IN: &str = "\u{fffe}\u{1}";
const STAND_IN_ESCAPED: &str = r"\uFFFE\x01";

/// The text, and the characters that were given stand-ins, if there is a list to keep them in.
fn emit(value: &Value, options: &DumpOptions, stood_in: Option<Vec<char>>) -> Result<(String, Vec<char>)> {
    let small = |number: i64| number.clamp(-1, i32::MAX.into()) as i32;
    let emitter =
        Emitter::new(small(options.indent), small(options.width), options.allow_unicode, options.explicit_start);
    let mut dumper = Dumper { emitter, options, shared: HashMap::new(), anchors: 0, stood_in };
    dumper.find_shared(value);
    dumper.value(value);
    let text =
        dumper.emitter.finish(options.explicit_end).ok_or_else(|| error!("the data cannot be written as YAML"))?;
    Ok((text, dumper.stood_in.unwrap_or_default()))
}

struct Dumper<'a> {
    emitter: Emitter,
    options: &'a DumpOptions,
    shared: HashMap<usize, Sharing>,
    anchors: usize,
    stood_in: Option<Vec<char>>,
}

#[derive(Default)]
struct Sharing {
    anchor: Option<CString>,
    written: bool,
}

/// What tells one container from an equal one. Scalars have none.
fn identity(value: &Value) -> Option<usize> {
    match value {
        Value::List(list) => Some(list.id()),
        Value::Dict(dict) | Value::Set(dict) => Some(dict.id()),
        Value::Tuple(items) if !items.is_empty() => Some(items.as_ptr() as usize),
        _ => None,
    }
}

impl Dumper<'_> {
    /// A container's items, or its keys and values by turns, in the order that they are written.
    fn children(&self, value: &Value) -> Vec<Value> {
        let entries = |dict: &Dict| {
            let mut items = dict.items();
            if self.options.sort_keys && (dict.kind() == DictKind::Plain || self.options.sort_ordered) {
                // Keys that cannot be compared stay in their order.
                order::sort_by_key(&mut items);
            }
            items.into_iter().flat_map(<[Value; 2]>::from).collect()
        };
        match value {
            Value::Dict(dict) => entries(dict),
            Value::Set(members) => entries(&members.keys().into_iter().map(|key| (key, ())).collect()),
            _ => value.to_vec().unwrap_or_default(),
        }
    }

    /// Anchors are numbered in the order that containers are met for the second time.
    fn find_shared(&mut self, value: &Value) {
        let Some(id) = identity(value) else { return };
        match self.shared.get_mut(&id) {
            Some(Sharing { anchor: Some(_), .. }) => {}
            Some(sharing) => {
                self.anchors += 1;
                sharing.anchor = CString::new(format!("id{:03}", self.anchors)).ok();
            }
            None => {
                self.shared.insert(id, Sharing::default());
                for child in self.children(value).iter() {
                    self.find_shared(child);
                }
            }
        }
    }

    fn value(&mut self, value: &Value) {
        let (emitter, int) = (&mut self.emitter, Spelling::Plain(c"tag:yaml.org,2002:int"));
        let null = Spelling::Plain(c"tag:yaml.org,2002:null");
        match value {
            Value::Str(text) => self.text(text),
            Value::None => emitter.scalar("null", null),
            Value::Bool(flag) => emitter.scalar(&flag.to_string(), Spelling::Plain(c"tag:yaml.org,2002:bool")),
            Value::Int(_) | Value::BigInt(_) => emitter.scalar(&value.to_string(), int),
            Value::Float(number) => emitter.scalar(&float(*number), Spelling::Plain(c"tag:yaml.org,2002:float")),
            Value::Bytes(bytes) => {
                let lines: String = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
                emitter.scalar(&lines, Spelling::Block(c"tag:yaml.org,2002:binary"));
            }
            Value::Object(object) if matches!(object.type_name(), "date" | "datetime") => {
                emitter.scalar(&object.text(), Spelling::Plain(c"tag:yaml.org,2002:timestamp"));
            }
            Value::Object(_) => emitter.scalar("NULL", null),
            Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Set(_) => self.container(value),
        }
    }

    fn text(&mut self, text: &str) {
        let is_wide = |c: char| c.len_utf8() == 4;
        match &mut self.stood_in {
            Some(stood_in) if !text.is_ascii() => {
                stood_in.extend(text.chars().filter(|c| is_wide(*c)));
                self.emitter.scalar(&text.replace(is_wide, STAND_IN), Spelling::Text);
            }
            _ => self
                .emitter
                .scalar(text, if Type::of_plain(text) == Type::Text { Spelling::Text } else { Spelling::Quoted }),
        }
    }

    fn container(&mut self, value: &Value) {
        let children = self.children(value);
        let mut anchor = None;
        if let Some(Sharing { anchor: Some(name), written }) = identity(value).and_then(|id| self.shared.get_mut(&id)) {
            if std::mem::replace(written, true) {
                return self.emitter.alias(name);
            }
            anchor = Some(name.as_c_str());
        }
        let is_inline =
            |child: &Value| identity(child).is_none() && !matches!(child, Value::Bytes(_) | Value::Tuple(_));
        let flow = self.options.flow_style.unwrap_or_else(|| children.iter().all(is_inline));
        match value {
            Value::Dict(_) => self.emitter.start_mapping(anchor, None, flow),
            Value::Set(_) => self.emitter.start_mapping(anchor, Some(c"tag:yaml.org,2002:set"), flow),
            _ => self.emitter.start_sequence(anchor, flow),
        }
        for child in children.iter() {
            self.value(child);
        }
        match value {
            Value::Dict(_) | Value::Set(_) => self.emitter.end_mapping(),
            _ => self.emitter.end_sequence(),
        }
    }
}

fn float(number: f64) -> String {
    let text = float_repr(number);
    match text.as_str() {
        "nan" | "inf" => format!(".{text}"),
        "-inf" => "-.inf".to_owned(),
        // YAML 1.1 reads an exponent with no point as text.
        _ if !text.contains('.') => text.replacen('e', ".0e", 1),
        _ => text,
    }
}
