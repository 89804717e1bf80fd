//! Gets stored requests to the hub.
//!
//! A message's way: [`request`] reads it, [`intake`] stores it, its [`lane`] picks it up when it
//! is due, and a [`worker`] claims it, calls the [`hub`] and records what [`finding`] makes of
//! the answer. A task that need not wait gets a [`head_start`]: it is stored already claimed.
//! What follows is decided in [`decision`] and applied in [`lifecycle`], without I/O.

mod admin;
mod decision;
mod draft;
mod files;
mod finding;
mod formats;
mod head_start;
mod hub;
mod intake;
mod lane;
mod lifecycle;
mod marks;
mod node;
mod outage;
mod page;
mod presence;
#[cfg(test)]
mod promise_test;
mod questions;
mod queue;
mod request;
mod rows;
mod sheet;
mod slots;
mod stamping;
mod view;
mod worker;

pub use admin::{Action, ActionReport, Oversight, Selection, act};
pub use draft::{Draft, blocker};
pub use head_start::commit as commit_on;
pub use hub::{HubClient, retry_after, root_cause};
pub use intake::{Accepted, Submission, submit, submit_on};
pub use lifecycle::{mark_page_restored, mark_restored};
pub use node::{Delivery, Node, POLL_INTERVAL};
pub use page::items_of;
pub use questions::{AskedAgain, ask_again};
pub use queue::{Draining, drain, queue_key};
pub use request::{ReadOptions, Request};
pub use sheet::{Packing, read_requests, sample_sheet};
pub use view::{AttemptView, Detail, TaskView, reply_element};
