//! Answering requests for permission. The sandbox sets a worker's bounds, so it may do anything.

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolKind,
};
use serde_json::Value;

use super::rpc;

/// Whether a tool that was described as each of `kinds` changes nothing. A request may be about a
/// part of the call, such as a path outside the workspace, and then has a kind of its own.
pub(super) fn only_reads(kinds: [Option<ToolKind>; 2]) -> bool {
    use ToolKind::{Fetch, Other, Read, Search, Think};
    let mut told = kinds.into_iter().flatten().filter(|kind| *kind != Other).peekable();
    told.peek().is_some() && told.all(|kind| matches!(kind, Read | Search | Think | Fetch))
}

/// The option that allows the call. One that lasts is the last resort, as the agent may save it.
pub(super) fn allow(options: &[Value]) -> Option<RequestPermissionOutcome> {
    select(options, PermissionOptionKind::AllowOnce)
        .or_else(|| select(options, PermissionOptionKind::AllowAlways))
}

/// Never one that lasts, which would hold for the next worker too.
pub(super) fn reject(options: &[Value]) -> RequestPermissionOutcome {
    select(options, PermissionOptionKind::RejectOnce).unwrap_or(RequestPermissionOutcome::Cancelled)
}

fn select(options: &[Value], kind: PermissionOptionKind) -> Option<RequestPermissionOutcome> {
    let mut options = options.iter().filter_map(rpc::read::<PermissionOption>);
    let id = options.find(|option| option.kind == kind)?.option_id;
    Some(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id)))
}
