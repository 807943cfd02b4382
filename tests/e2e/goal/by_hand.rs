//! The user's own commit, offered as the work of a loop's task.

use super::*;

#[test]
fn an_audit_takes_none() {
    let world = world_with(FINISH, "signal auditing; hang");
    call(&world, "--background").success();
    world.await_signal("auditing").ralph("kill audit-r001").success();
    world.ralph("plan wait").code(1);
    world.sh("git switch -qc mine; touch mine; git add mine; git commit -qm Mine; git switch -q -");

    world.ralph("retry audit-r001 --from mine").code(2).says("is an audit");
    assert_eq!(world.states(), "r001=done audit-r001=failed");
    assert!(!world.exists("mine"));
}
