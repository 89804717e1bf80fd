//! What the commands, the HTTP API and the console all do and show.

mod access;
mod audit;
mod backlog;
mod backup;
mod batch_view;
mod certificates;
mod confirmation;
mod connection_view;
mod connections;
mod erasure;
mod job_actions;
mod job_view;
mod metrics;
mod operation_view;
mod overview;
mod process_view;
mod profile_actions;
mod profile_test;
mod profile_view;
mod rehearse;
mod remedies;
mod results_sheet;
mod retention;
mod sample;
mod selection;
mod service_actions;
mod service_view;
mod task_actions;
pub mod traffic;
mod validation;

pub use access::{
    Caller, SESSION_LIFETIME, add_token, keep_access_closed, log_in, log_out, open_access, revoke_token,
    token_of_session,
};
pub use audit::Actor;
pub use backup::{back_up, restore_store};
pub use batch_view::BatchSummary;
pub use connection_view::{ConnectionView, Event};
pub use connections::listed;
pub use erasure::{Erasure, erase};
pub use job_actions::{JobReport, act_on_jobs, entry};
pub use job_view::{ItemView, JobView, RouteView, job_input};
pub use metrics::render_metrics;
pub use operation_view::OperationView;
pub use overview::{Concern, ConcernKind, Overview};
pub use process_view::{ProcessView, ResultView};
pub use profile_actions::{ProfileAction, act_on_profile, reload_all, start_test_job};
pub use profile_test::{CaseResult, ProfileTest};
pub use profile_view::ProfileView;
pub use rehearse::{Trial, rehearse};
pub use remedies::explain;
pub use results_sheet::{ResultsSheet, SheetFormat, UnansweredView};
pub use retention::{Purged, keep_marking_unfetched, keep_purging, purge_now};
pub use sample::SampleFormat;
pub use selection::Selection;
pub use service_actions::{move_hub, pause, resume};
pub use service_view::{MAX_WAITING, ServiceState, ServiceView};
pub use task_actions::{act_on_tasks, ask_again};
pub use validation::Validation;
