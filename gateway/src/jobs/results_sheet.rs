//! What has become of each connection, as the rows of a sheet.

use std::collections::HashMap;

use super::outcomes::ItemOutcome;
use crate::model::{Connection, RequestItem, RouteState, Target, Task, TaskState, time};
use crate::profiles::expression::text_of;
use crate::profiles::tree;
use crate::queue::SLICE_WEIGHT;
use crate::requests::table::Separator;
use crate::store::{Store, StoreError};

/// With each one's width in a workbook, and whether it holds an identifier. The times are only for spreadsheets.
pub const COLUMNS: [(&str, u8, bool); 15] = [
    ("row", 7, false),
    ("ean", 21, true),
    ("state", 10, false),
    ("rejection", 10, true),
    ("rejection_text", 30, false),
    ("reference", 20, true),
    ("dossier", 14, true),
    ("result", 12, false),
    ("marks", 18, false),
    ("error", 30, false),
    ("operation", 28, false),
    ("source", 20, false),
    ("task", 38, false),
    ("submitted", 24, false),
    ("ended", 24, false),
];
pub const PLAIN_COLUMNS: usize = 13;

/// `routes.NAME.sheet`, as CSV. It also has the items that made no task.
pub(super) async fn of_route(store: &Store, outcomes: &[ItemOutcome]) -> Result<String, StoreError> {
    let plain = Separator::Comma;
    let line = |cells: [String; 15]| plain.line(cells.into_iter().take(PLAIN_COLUMNS).map(|cell| plain.tamed(cell)));
    let mut sheet = line(COLUMNS.map(|(name, ..)| name.to_owned()));
    for outcomes in outcomes.chunks(SLICE_WEIGHT) {
        let mut ids = Vec::from_iter(outcomes.iter().filter_map(ItemOutcome::task));
        ids.sort_unstable();
        ids.dedup();
        let mut tasks = HashMap::new();
        for task in store.get_many::<Task>(&ids).await? {
            tasks.insert(task.id, (connections(store, &task).await?, task));
        }
        for outcome in outcomes {
            let Some((all, task)) = outcome.task().and_then(|id| tasks.get(&id)) else {
                sheet += &line(cells_without_task(outcome));
                continue;
            };
            let place = outcome.request.as_ref().and_then(|request| request.place).map(|place| place as usize);
            let own = place.filter(|_| task.rows.len() > 1).and_then(|place| all.get(place.checked_sub(1)?..place));
            for connection in own.unwrap_or(all) {
                let row = outcome.record.line.or(connection.row);
                sheet += &line(cells(task, &Connection { row, ..connection.clone() }, true));
            }
        }
    }
    Ok(sheet)
}

pub async fn connections(store: &Store, task: &Task) -> Result<Vec<Connection>, StoreError> {
    if task.connections == 0 {
        return Ok(vec![Connection::of_task(task)]);
    }
    Ok(store.parts::<RequestItem>(task.id).await?.iter().map(|item| Connection::of_request(task, item)).collect())
}

pub fn cells(
    task: &Task,
    Connection { subject, row, state, result, rejections, subscription_status }: &Connection,
    is_plain: bool,
) -> [String; 15] {
    let marks = [
        (task.possible_duplicate, "possible_duplicate"),
        (task.possible_loss, "possible_loss"),
        (task.lane.target == Target::Test && !is_plain, "test"),
    ];
    let moment = |moment| time::local(moment, "%F %T %Z");
    [
        row.map(|row| row.to_string()).unwrap_or_default(),
        subject.ean.clone().unwrap_or_default(),
        state.to_string(),
        rejections.iter().map(|rejection| rejection.code.as_str()).collect::<Vec<_>>().join(" "),
        rejections.iter().filter_map(|rejection| rejection.text.as_deref()).collect::<Vec<_>>().join(" / "),
        subject.reference.clone().unwrap_or_default(),
        subject.dossier.clone().unwrap_or_default(),
        result.map(|result| result.to_string()).or(subscription_status.clone()).unwrap_or_default(),
        marks.iter().filter_map(|(is_set, name)| is_set.then_some(*name)).collect::<Vec<_>>().join(" "),
        task.trouble.as_ref().map(|trouble| trouble.detail.clone()).unwrap_or_default(),
        task.operation.clone(),
        task.source.clone().unwrap_or_default(),
        task.id.to_string(),
        moment(task.created_at),
        if task.state() == TaskState::Pending { String::new() } else { moment(task.updated_at) },
    ]
}

fn cells_without_task(ItemOutcome { record, state, remark, .. }: &ItemOutcome) -> [String; 15] {
    let is_ean = |text: &String| text.len() == 18 && text.bytes().all(|byte| byte.is_ascii_digit());
    let values = tree::fields(&record.value).into_iter().filter_map(|name| record.value.get_attr(&name).ok());
    let ean = values.map(|value| text_of(&value)).find(is_ean);
    COLUMNS.map(|(name, ..)| match name {
        "row" => record.line.map(|line| line.to_string()).unwrap_or_default(),
        "ean" => ean.clone().unwrap_or_default(),
        "state" => if *state == RouteState::Success { RouteState::Skipped } else { *state }.to_string(),
        "error" => remark.clone().unwrap_or_default(),
        _ => String::new(),
    })
}
