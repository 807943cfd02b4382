//! Files that git-lfs keeps.

use super::world_with;
use crate::support::World;

/// Has git-lfs keep every `.bin` file, of which there is one.
pub(super) fn track(world: &World) {
    world.sh("git lfs install; git lfs track '*.bin'; echo old data >old.bin");
    world.commit("Add data");
}

#[test]
#[ignore = "needs git-lfs: cargo xtask contract"]
fn agents_and_checks_see_contents_and_pointers_land() {
    see_contents_and_land_pointers(&world_with(&["git-lfs"]));
}

#[test]
#[ignore = "needs git-lfs: cargo xtask contract"]
fn contents_travel_to_a_worker_and_back() {
    see_contents_and_land_pointers(world_with(&["git-lfs"]).on_workers());
}

fn see_contents_and_land_pointers(world: &World) {
    track(world);
    world.plan(
        "
        1. Add data `id: a` `accept: grep -x 'new data' a.bin`
        2. Add more `id: b` `accept: grep -x 'new data' b.bin`
        ",
    );
    world.set("max_attempts", 1).agent(
        r#"
        set -e
        case $RALPH_TASK_ID in
        a) sed s/old/new/ old.bin >a.bin ;;
        b) cp a.bin b.bin; echo more >>b.bin; git add b.bin; git commit -qm Mine ;;
        esac
        "#,
    );
    world.ralph("run plan.md").success();

    for file in ["HEAD:a.bin", "HEAD:b.bin"] {
        assert!(world.git(["cat-file", "blob", file]).starts_with("version https://git-lfs"));
    }
    assert_eq!(world.read("b.bin"), "new data\nmore\n");
    world.git("lfs fsck");
    world.assert_clean();
}
