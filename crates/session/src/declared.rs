//! What a state's function declares of itself.

use natron_api::{Role, Subject};
use natron_data::Value;
use natron_data::secrets::sounds_secret;
use natron_engine::Chunk;

use crate::registry::state_schema;

pub fn subject(chunk: &Chunk) -> Subject {
    state_schema(&chunk.module, &chunk.function).map_or(Subject::Other, |schema| schema.subject)
}

pub fn role(chunk: &Chunk, argument: &str) -> Role {
    let Some(schema) = state_schema(&chunk.module, &chunk.function) else {
        // A site's own state declares nothing, so it is taken to follow Salt's custom.
        return match argument {
            "source" => Role::Source,
            "sources" => Role::Sources,
            _ => Role::Plain,
        };
    };
    schema.params().iter().find(|param| param.answers_to(argument)).map_or(Role::Plain, |param| param.spec.role)
}

/// Whether an argument is declared a secret, or is named like one.
pub fn is_secret(chunk: &Chunk, argument: &Value) -> bool {
    let argument = argument.to_str();
    sounds_secret(&argument) || role(chunk, &argument) == Role::Secret
}
