//! The service's unit, as the real `systemd-analyze` reads it.

use std::fs;

use crate::support::{BINARY, World};

#[test]
#[ignore = "needs systemd-analyze: cargo xtask contract"]
fn the_unit_passes_systemd_analyze_with_awkward_paths() {
    let world = World::new();
    world.link("systemd-analyze");
    assert!(world.exists(world.bin().join("systemd-analyze")), "install systemd, which has it");
    let dir = world.root().join(r#"a b$c%d"e\f'g"#);
    let program = dir.join("ralph");
    fs::create_dir(&dir).unwrap();
    fs::hard_link(BINARY, &program).or_else(|_| fs::copy(BINARY, &program).map(drop)).unwrap();
    world.env("RALPH_STATE_DIR", dir.join("state")).env("XDG_RUNTIME_DIR", world.scratch());
    // No test has a session's systemd to talk to.
    let systemctl = r#"if [ "$2" = restart ]; then "$PROGRAM" --supervisor >/dev/null 2>&1 & fi"#;
    world.env("PROGRAM", &program).program("systemctl", systemctl);
    world.command("service install").program(&program).run().success();

    let unit = world.home().join(".config/systemd/user/radioactive-ralph.service");
    let verify = || {
        let call = world.command(["--user", "--man=no", "verify", unit.to_str().unwrap()]);
        call.program("systemd-analyze").run()
    };
    // It only warns of a line that it passes over.
    verify().success().never_says("radioactive-ralph.service");
    world.write(&unit, world.read(&unit).replace("%%", "%Z"));
    verify().says("radioactive-ralph.service");
}
