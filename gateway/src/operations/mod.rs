//! What the commands and the HTTP API both do and show.

mod job_actions;
mod job_view;
mod operation_view;
mod process_view;
mod profile_view;
mod task_actions;
mod waiting;

pub use job_actions::act_on_jobs;
pub use job_view::{JobView, RouteView};
pub use operation_view::OperationView;
pub use process_view::ProcessView;
pub use profile_view::ProfileView;
pub use task_actions::act_on_tasks;
pub use waiting::job_end;

pub use crate::delivery::{AttemptView, Detail, TaskView};
