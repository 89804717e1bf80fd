//! What the fronts show, put together from the store.

mod operation_view;
mod process_view;
mod task_view;

pub use operation_view::OperationView;
pub use process_view::ProcessView;
pub use task_view::{AttemptView, Detail, TaskView};
