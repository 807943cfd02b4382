//! `--deliver pr` with the real `gh` and git-lfs. `forges` has all else about pull requests.

use super::{lfs, world_with};
use crate::forges::scene::Scene;
use crate::forges::server::{Kind, OWNER};

fn planned() -> Scene {
    let world = world_with(&["gh", "git-lfs"]);
    world.plan("- Make apples `id: a` `accept: test -f a`");
    Scene::around(world, Kind::GitHub)
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn a_login_of_gh_is_all_that_github_needs() {
    let scene = planned();
    scene.env_remove("GH_ENTERPRISE_TOKEN").env("DO_NOT_TRACK", "1").env("GH_TELEMETRY", "0");
    scene.ralph("run plan.md --deliver pr").code(2).says("gh auth login");
    let (host, token) = (&scene.hub.front().address, scene.hub.token());
    let login = format!("\"{host}\":\n  user: ralph\n  oauth_token: {token}\n");
    scene.write(scene.home().join(".config/gh/hosts.yml"), login);
    scene.write(scene.home().join(".config/gh/config.yml"), "version: \"1\"\n");
    scene.ralph("run plan.md --deliver pr").success().says("/pull/1");
}

#[test]
#[ignore = "needs git-lfs: cargo xtask contract"]
fn large_files_are_pushed_with_the_branch() {
    let scene = planned();
    lfs::track(&scene);
    scene.work("echo new data >new.bin").ralph("run plan.md --name work --deliver pr").success();
    assert_eq!(scene.elsewhere(OWNER, "ralph/work", "cat new.bin"), "new data");
}
