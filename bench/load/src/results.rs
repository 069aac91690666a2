//! What simulated minions answer, in the shape and at the size of real results.

use natron_data::msgpack::{Map, Packed};
use natron_data::{fields, packed};

const STATES: usize = 100;

/// A run that changes nothing.
pub fn highstate() -> Packed {
    thread_local!(static RESULT: Packed = (0..STATES).map(|number| state(number, true)).collect::<Map>().finish());
    RESULT.with(Packed::clone)
}

/// A run in which one of five states fails.
pub fn failure(minion: usize) -> Packed {
    (0..STATES).map(|number| state(number, number != minion % 5)).collect::<Map>().finish()
}

/// The event that says that one of three files has drifted.
pub fn drift(id: &str, minion: usize) -> Packed {
    let drifted = packed! { "id" => format!("/etc/app0/part{}.conf", minion % 3), "function" => "file.managed" };
    packed! { "tag" => format!("salt/minion/{id}/drift"), "data" => packed! { "drifted" => [drifted] } }
}

fn state(number: usize, succeeds: bool) -> (String, Packed) {
    let name = format!("/etc/app{}/part{number}.conf", number / 10);
    let comment =
        if succeeds { format!("File {name} is in the correct state") } else { "No space left on device".to_owned() };
    let result = packed! {
        "name" => name, "changes" => Map::default(), "result" => succeeds, "comment" => comment,
        "__sls__" => "app", "__run_num__" => number, "start_time" => "10:00:00.000000", "duration" => 0.2, "__id__" => name,
    };
    (format!("file_|-{name}_|-{name}_|-managed"), result)
}

/// Ten files with twenty lines of diff each, which are alike for the minions of a role.
pub fn preview(id: &str, minion: usize) -> Packed {
    let finding = |number: usize| {
        let name = format!("/etc/app/part{number}.conf");
        let lines = (0..10)
            .flat_map(|line| [format!("-setting{line} old"), format!("+setting{line} {id} role {}", minion % 4)]);
        fields! { "id" => name, "function" => "file.managed", "name" => name, "kind" => "change", "doubt" => () }
            .with("lines", Vec::from_iter(lines))
            .with("is_reversible", true)
    };
    packed! { "findings" => Vec::from_iter((0..10).map(finding)), "is_held" => false }
}
