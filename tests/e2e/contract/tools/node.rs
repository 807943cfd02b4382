//! A monorepo whose application uses what its library builds, under each package manager.

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::lands_one_and_refuses_one;
use crate::support::{Output, World, json};

const TEST: &str = "require('node:test')('double', () => {
    require('node:assert').equal(require('core').double(2), 4)
})";
const BUILD: &str = "mkdir -p dist && cp src/index.js dist";

/// `program` is among the pinned packages, and `install` is how the user has installed the project.
fn monorepo(name: &str, program: &str, version: &str, install: &str) -> World {
    let (world, pinned) = (World::new(), PathBuf::from(env::var_os("RALPH_CONTRACT_BIN").unwrap()));
    world.link("node npm tar gzip");
    if name != "npm" {
        symlink(pinned.join(program).canonicalize().expect(program), world.bin().join(name))
            .unwrap();
    }
    world.write(
        world.home().join(".npmrc"),
        "audit=false\nupdate-notifier=false\nregistry=http://127.0.0.1:9\n",
    );
    world.env("YARN_ENABLE_TELEMETRY", "0").env("DO_NOT_TRACK", "1");

    // A dependency in an archive goes through the manager's store, as one from a registry does.
    world.write("package/package.json", json!({ "name": "two", "version": "1.0.0" }).to_string());
    world
        .write("package/index.js", "module.exports = 2\n")
        .sh("tar czf two.tgz package; rm -r package");
    let root = json!({
        "name": "root", "private": true, "workspaces": ["packages/*"],
        "scripts": { "test": "node --test packages/app/test.js" },
        "dependencies": { "two": "file:./two.tgz" },
    });
    let core = json!({ "name": "core", "version": "1.0.0", "main": "dist/index.js", "scripts": { "build": BUILD } });
    let app = json!({ "name": "app", "version": "1.0.0", "dependencies": { "core": version } });
    world
        .write("package.json", root.to_string())
        .write("packages/core/package.json", core.to_string())
        .write("packages/core/src/index.js", "exports.answer = 41\nexports.double = n => 2 * n\n")
        .write("packages/app/package.json", app.to_string())
        .write("packages/app/main.js", "console.log(require('core').answer)\n")
        .write("packages/app/test.js", TEST)
        .write(".gitignore", "node_modules\ndist\n.yarn\n.pnp.*\n");
    world.sh(&format!("{install}; cd packages/core; {BUILD}"));
    world
}

fn run(world: &World, node: &str, build: &str) -> Output {
    let edit = |change| {
        format!("cd packages/core; sed '{change}' src/index.js >new; mv new src/index.js; cd ../..")
    };
    let edits = [&*edit("s/41/6 * 7/"), &edit("s/2 . n/n/")];
    let prepare = format!("workspace.prepare={build}");
    // Only the user's own run of the check has to build.
    let check =
        format!("(test -n \"$RALPH_PLAN\" || {build}) && {node} packages/app/main.js | grep 42");
    lands_one_and_refuses_one(world, &check, edits, &["--set", &prepare])
}

#[test]
#[ignore = "needs pnpm: cargo xtask contract"]
fn pnpm_builds_for_each_task_and_uses_the_users_store() {
    let install = "echo 'packages: [packages/*]' >pnpm-workspace.yaml; pnpm install";
    let world = monorepo("pnpm", "pnpm", "workspace:*", install);
    world.set("workspace.teardown", r#"pnpm store path >>"$SCRATCH/stores""#);
    run(&world, "node", "pnpm -r build").says("pnpm install --frozen-lockfile");
    let (mut stores, own) = (world.notes("stores"), world.sh("pnpm store path"));
    stores.dedup();
    assert_eq!(stores, [own]);
}

#[test]
#[ignore = "needs npm: cargo xtask contract"]
fn npm_installs_with_no_lockfile_and_writes_none() {
    let world = monorepo("npm", "", "*", "npm install --no-package-lock");
    run(&world, "node", "npm run build -w core").says("npm install --no-package-lock");
}

#[test]
#[ignore = "needs yarn: cargo xtask contract"]
fn yarn_classic_works() {
    // For root it would keep its files outside the home.
    let install = "FAKEROOTKEY=1 yarn install";
    let world = monorepo("yarn", "../yarn/bin/yarn.js", "1.0.0", install);
    run(&world, "node", "yarn workspace core build").says("yarn install --frozen-lockfile");
}

#[test]
#[ignore = "needs yarn: cargo xtask contract"]
fn yarn_works_with_no_node_modules() {
    let world = monorepo("yarn", "yarn", "workspace:*", "yarn install");
    assert!(!world.exists("node_modules"));
    run(&world, "yarn node", "yarn workspace core build").says("yarn install --immutable");
}

#[test]
#[ignore = "needs bun: cargo xtask contract"]
fn bun_works() {
    let world = monorepo("bun", "bun", "workspace:*", "bun install");
    run(&world, "node", "bun run --filter core build").says("bun install --frozen-lockfile");
}
