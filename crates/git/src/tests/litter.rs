//! What a snapshot leaves out, and what only looks like it.

use super::Fixture;

const BIG: &str = "big() { dd if=/dev/null of=$1 bs=1048576 seek=101 2>/dev/null; }";

/// What `script` changes in a project that `project` made, and what of it is left out.
async fn check(project: &str, script: &str, changes: &str, left_out: &str) {
    let fixture = Fixture::new(&format!("{BIG}\n{project}")).await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, &format!("{BIG}\n{script}"));
    let snapshot = worktree.snapshot_without_litter(&|_| false).await.unwrap();
    assert_eq!(fixture.changes(&fixture.oid("HEAD"), &snapshot.tree).await, changes);
    let found = snapshot.left_out.iter().map(|it| format!("{:?} {}", it.kind, it.path.display()));
    assert_eq!(found.collect::<Vec<_>>().join(", "), left_out);
}

#[tokio::test]
async fn a_core_dump_is_known_by_its_contents() {
    let script = r"elf() { printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0'; printf $1; }
        elf '\4\0' >core.123; elf '\2\0' >core; echo .TH >core.1; mkfifo core.2";
    check("", script, "A core, A core.1", "CoreDump core.123").await;
}

#[tokio::test]
async fn a_link_to_packages_is_litter() {
    check("", "ln -s $BASE node_modules", "", "Packages node_modules").await;
}

#[tokio::test]
async fn what_git_would_not_have_taken_is_not_reported() {
    let script = "mkdir node_modules .venv; touch node_modules/a .venv/pyvenv.cfg
        echo '*' >.venv/.gitignore";
    check("echo 'node_modules/*' >.gitignore", script, "", "").await;
}

#[tokio::test]
async fn a_large_file_lands_if_it_was_renamed_or_is_in_lfs() {
    // This filter keeps the test's objects small.
    let project = "git config filter.lfs.clean 'wc -c'; git config filter.small.clean 'wc -c'
        printf '*.lfs filter=lfs\n*.bin filter=small' >.gitattributes; big old.bin";
    let script = "rm old.bin; big new.bin; big a.lfs; big other.bin; echo >>other.bin";
    check(project, script, "A a.lfs, A new.bin, D old.bin", "Large other.bin").await;
}

#[tokio::test]
async fn what_the_base_has_comes_back_after_an_earlier_turn_removed_it() {
    let fixture = Fixture::new("touch .env").await;
    let mut worktree = fixture.open("w").await;
    let without = fixture.commit_on("HEAD", "rm .env");
    worktree.checkout(&fixture.oid("HEAD"), Some(&without)).await.unwrap();
    fixture.agent(&worktree, "echo 1 >.env");
    let tree = worktree.snapshot_without_litter(&|_| false).await.unwrap().tree;
    assert_eq!(fixture.changes(&fixture.oid("HEAD"), &tree).await, "M .env");
}
