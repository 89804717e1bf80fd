//! Names the value that was undefined. Jinja does not, so a render that has failed is run again with a hook on each read.

use std::cell::Cell;

use edsn_schemas::nearest;
use minijinja::machinery::Instruction;
use minijinja::{Environment, Value};

use super::program::Hook;
use crate::profiles::tree;

const REMEDY: &str = "check the input, or add `| default(...)`";

thread_local! {
    static LAST: Cell<Option<String>> = const { Cell::new(None) };
}

/// The hook gets what is read from, the key, and how the former is written. It hands on the first two.
pub fn install(environment: &mut Environment) {
    environment.add_filter(Hook::Read.name(), |given: &Value| {
        let [holder, key, path] = [0, 1, 2].map(|index| given.get_item_by_index(index).unwrap_or_default());
        if !holder.is_undefined()
            && !key.is_undefined()
            && holder.get_item(&key).is_ok_and(|found| found.is_undefined())
        {
            LAST.set(Some(describe(&holder, &key, &path.to_string())));
        }
        vec![key, holder]
    });
}

/// Says which read of `run` was the last to find nothing.
pub fn name(run: impl FnOnce()) -> String {
    LAST.set(None);
    run();
    LAST.take().unwrap_or_else(unnamed)
}

pub fn unnamed() -> String {
    format!("a value is undefined; {REMEDY}")
}

/// Whether the read that these instructions follow may find nothing.
pub fn is_expected(after: &[&Instruction]) -> bool {
    use Instruction::*;
    let user = after.iter().find(|next| !matches!(next, LoadConst(_)));
    matches!(user, Some(ApplyFilter("default" | "d", ..) | PerformTest("defined" | "undefined", ..) | JumpIfFalse(_)))
}

/// How the value is written that these instructions leave behind.
pub fn path(before: &[&Instruction]) -> String {
    use Instruction::*;
    match before {
        [.., Lookup(name)] => (*name).to_owned(),
        [rest @ .., GetAttr(field)] => format!("{}.{field}", path(rest)),
        [rest @ .., LoadConst(key), GetItem] => format!("{}[{key:?}]", path(rest)),
        _ => "(...)".into(),
    }
}

fn describe(holder: &Value, key: &Value, path: &str) -> String {
    let fields = tree::fields(holder);
    let read = key.as_str().map_or_else(|| format!("{path}[{key}]"), |field| format!("{path}.{field:.60}"));
    let has = match holder.len().filter(|_| holder.as_str().is_none()) {
        _ if !fields.is_empty() => format!("has {:.300}", fields.join(", ")),
        Some(0) => "is empty".into(),
        Some(count) => format!("is a list of {count}"),
        None if holder.is_none() => "is none".into(),
        None => "is a single value".into(),
    };
    let meant = key.as_str().and_then(|field| nearest(field, fields.iter().map(String::as_str)));
    let remedy = meant.map_or(REMEDY.into(), |meant| format!("did you mean {meant}?"));
    format!("`{read}` is undefined: `{path}` {has}; {remedy}")
}
