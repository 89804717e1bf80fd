//! What the commands, the HTTP API and the console all do and show.

mod access;
mod audit;
mod backup;
mod certificates;
mod job_actions;
mod job_view;
mod metrics;
mod operation_view;
mod overview;
mod process_view;
mod profile_actions;
mod profile_view;
mod remedies;
mod results_sheet;
mod retention;
mod sample;
mod services;
mod task_actions;
pub mod traffic;
mod validation;
mod waiting;
mod wording;

pub use access::{Caller, SESSION_LIFETIME, add_token, log_in, log_out, revoke_token, token_of_session};
pub use audit::Actor;
pub use backup::{back_up, restore};
pub use job_actions::{JobReport, act_on_jobs, entry};
pub use job_view::{JobView, RouteView, job_input};
pub use metrics::metrics;
pub use operation_view::OperationView;
pub use overview::{Concern, ConcernKind, Overview};
pub use process_view::{ProcessView, ResultView};
pub use profile_actions::{ProfileAction, act_on_profile, reload_profiles, start_test_job};
pub use profile_view::ProfileView;
pub use remedies::explain;
pub use results_sheet::{UnansweredView, sheet_heading, sheet_rows};
pub use retention::{Purged, keep_purging, purge_now};
pub use sample::SampleFormat;
pub use services::{MAX_WAITING, ServiceState, ServiceView, set_paused};
pub use task_actions::{act_on_tasks, ask_again};
pub use validation::Validation;
pub use waiting::{job_end, task_end};
pub use wording::counted;

pub use crate::delivery::{AttemptView, Detail, TaskView};
