//! Order, cancels and large batches while other work goes on, with one gateway and with three.

mod cancelling;
mod clock;
mod late_replies;
mod order;
mod profile_versions;
mod set_aside;
mod sheets;
mod slow_webhooks;
mod waiting;

use crate::support::heavy_turn;

const SHEET: &str = "operation=MoveIn";
const JOBS: &str = "/v1/profiles/orders/jobs";

fn with_one_node_and_three(test: impl Fn(usize)) {
    let _turn = heavy_turn();
    [1, 3].into_iter().for_each(test);
}
