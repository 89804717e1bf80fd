//! Gets stored requests to the hub: connect, sign, call, and read the answer.

mod attempt;
mod client;
mod connect;
mod lane;
mod reading;
mod renewing;
mod signing;
mod stamping;
mod task_view;
mod tls_errors;
mod verdict;

pub use client::{HubClient, retry_after};
pub use lane::deliver;
pub use reading::items_of;
pub use task_view::{AttemptView, Detail, TaskView, blocker, reply_element, why_held};
pub use tls_errors::root_cause;
