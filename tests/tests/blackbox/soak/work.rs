//! What a soak run sends. Each message is a move-in with a number of its own, which is in its reference and its EAN.

use std::ops::Range;

use edsn_simulator::Scenario;

use crate::support::Workspace;
use crate::support::documents::{EAN, ean, move_in, move_ins};

/// For each kind: how many of them, and the messages in each. A sheet this large is stored in slices.
/// Files are taken one at a time, so more of them would set the pace.
const MIX: [(Kind, usize, usize); 6] = [
    (Kind::Task, 790, 1),
    (Kind::Job, 300, 1),
    (Kind::Process, 60, 4),
    (Kind::File, 10, 1),
    (Kind::CancelledSheet, 1, 60),
    (Kind::Sheet, 1, 600),
];
pub const ROUND_OF_ALL_KINDS: usize = 2000;
/// The first request with this surname gets a fault that needs an operator.
const REFUSED: &str = "Geweigerd";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Task,
    Job,
    /// Its messages must take effect in order.
    Process,
    File,
    Sheet,
    /// It is cancelled, and then sent again.
    CancelledSheet,
}

pub struct Work {
    pub kind: Kind,
    pub numbers: Range<usize>,
}

pub fn mix(messages: usize, random: &mut fastrand::Rng) -> Vec<Work> {
    let mut round = Vec::from_iter(MIX.iter().flat_map(|(kind, count, size)| vec![(*kind, *size); *count]));
    let (mut all, mut next) = (Vec::new(), 0);
    while next < messages {
        random.shuffle(&mut round);
        for (kind, size) in &round {
            let numbers = next..(next + size).min(messages);
            next = numbers.end;
            all.extend((!numbers.is_empty()).then_some(Work { kind: *kind, numbers }));
        }
    }
    all
}

pub fn scenario() -> Scenario {
    format!("[[rule]]\nfields.Surname = '{REFUSED}'\nper = 'EANID'\nscript = 'fault:4'").parse().unwrap()
}

/// Each job tells the webhook its ID and its EAN.
pub fn write_profiles(workspace: &Workspace, webhook: &str, version: usize) {
    let report = |kind, ean| {
        format!("{{ type = 'http', url = '{webhook}/{version}', content = \"['{kind}', job.id, {ean}] | join(' ')\" }}")
    };
    let order = report("order", "routes[1].task.ean");
    let routes = format!("routes = [{{ type = 'edsn' }}, {order}]");
    let dropped = format!("input = {{ type = 'folder', path = 'in', settle = '100ms' }}\n{routes}");
    let poll = "input = { type = 'poll', operation = 'LossResult', cron = '* * * * * *' }";
    let losses = format!("{poll}\nroutes = [{}]", report("item", "input.EANID"));
    for (name, profile) in [("orders", routes), ("dropped", dropped), ("losses", losses)] {
        put_in_place(workspace, &format!("profiles/{name}.toml"), &profile);
    }
}

/// So that no gateway reads half of it.
pub fn put_in_place(workspace: &Workspace, name: &str, content: &str) {
    let (unfinished, path) = (format!("unfinished/{name}"), workspace.path(name));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::rename(workspace.write(&unfinished, content).path(&unfinished), path).unwrap();
}

/// The number in an EAN, which starts `text`.
pub fn number_of(text: &str) -> usize {
    text[8..16].parse().unwrap()
}

impl Work {
    pub fn is_job(&self) -> bool {
        matches!(self.kind, Kind::Job | Kind::File)
    }

    /// The connections for which the hub also has a loss to be polled.
    pub fn losses(&self) -> impl Iterator<Item = usize> {
        self.numbers.clone().filter(|number| number % 10 == 0)
    }

    pub fn document(&self, number: usize) -> String {
        move_in(&format!("row-{number}")).replace(EAN, &ean(number)).replace("Voorbeeld", self.surname(number))
    }

    pub fn sheet(&self) -> String {
        let heading = move_ins(0..0, "");
        let row = |number| move_ins(number..number + 1, self.surname(number)).split_off(heading.len());
        heading.clone() + &self.numbers.clone().map(row).collect::<String>()
    }

    fn surname(&self, number: usize) -> &'static str {
        if number.is_multiple_of(97) && !self.is_job() { REFUSED } else { "Voorbeeld" }
    }
}
