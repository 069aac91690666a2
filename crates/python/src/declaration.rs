//! What Python says of a function, in the form that built-in functions are declared in.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use natron_api::{Extras, Need, Param, Schema, Spec};
use natron_data::{Dict, Value};

/// A function's documentation and parameters.
pub struct Declaration {
    pub doc: String,
    pub params: &'static [Param],
    /// Those of the optional parameters.
    pub defaults: Vec<Value>,
}

impl Declaration {
    pub(crate) fn read(described: &Dict) -> Self {
        let params = described.get("params").and_then(|params| params.to_vec()).unwrap_or_default();
        let params: Vec<[Value; 3]> = params.iter().filter_map(|param| param.to_vec()?.try_into().ok()).collect();
        let optional = params.iter().filter(|[_, need, _]| need == "optional");
        Self {
            doc: described.get_str("doc").unwrap_or_default().to_string(),
            defaults: optional.map(|[.., default]| default.clone()).collect(),
            params: lasting(params.iter().map(|[name, need, _]| (name.to_string(), need.to_string())).collect()),
        }
    }

    pub fn schema(&self) -> Schema {
        let takes_any = self.params.iter().any(|param| param.need == Need::Extra);
        Schema::of_params(self.params, if takes_any { |_| Extras::Unknown } else { |_| Extras::Refused })
    }
}

/// Each parameter's name, and whether it is needed.
type Signature = Vec<(String, String)>;

/// Parameters are static, as built-in functions' are. Each distinct list is kept once, for the life of the process.
fn lasting(signature: Signature) -> &'static [Param] {
    static KEPT: Mutex<BTreeMap<Signature, &'static [Param]>> = Mutex::new(BTreeMap::new());
    let param = |(name, need): &(String, String)| Param {
        spec: Spec {
            name: name.clone().leak(),
            alias: None,
            doc: "",
            default: None,
            verbatim: false,
            role: natron_api::Role::Plain,
        },
        kind: "any value",
        need: match need.as_str() {
            "required" => Need::Required,
            "rest" => Need::Rest,
            "extra" => Need::Extra,
            _ => Need::Optional,
        },
    };
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.entry(signature).or_insert_with_key(|signature| signature.iter().map(param).collect::<Vec<_>>().leak())
}
