//! What the commands and the HTTP API both do and show.

mod job_actions;
mod job_view;
mod operation_view;
mod process_view;
mod profile_view;
mod results_sheet;
mod sample;
mod task_actions;
mod validation;
mod waiting;

pub use job_actions::{JobReport, act_on_jobs, entry};
pub use job_view::{JobView, RouteView, job_input};
pub use operation_view::OperationView;
pub use process_view::{ProcessView, ResultView};
pub use profile_view::ProfileView;
pub use results_sheet::{UnansweredView, sheet_heading, sheet_rows};
pub use sample::SampleFormat;
pub use task_actions::act_on_tasks;
pub use validation::Validation;
pub use waiting::{job_end, task_end};

pub use crate::delivery::{AttemptView, Detail, TaskView};
