//! A worktree in ordinary use.

use std::path::Path;

use super::{Fixture, paths};
use crate::Worktree;

#[tokio::test]
async fn it_goes_without_a_trace() {
    let fixture = Fixture::new("echo 1 >a").await;
    fixture.sh("git worktree add -q --detach ../unmounted; rm -r ../unmounted");
    let worktree = fixture.worktree().await;
    assert!(worktree.is_new());
    fixture.agent(&worktree, "mkdir -p d/e; touch d/e/f; save; chmod 500 d/e; chmod 0 d");
    assert_eq!(fixture.sh("git status --porcelain; git log --format=%s"), "first");

    let (path, private) = fixture.worktree_paths("w");
    for _ in 0..2 {
        Worktree::remove(&fixture.repo, &path, &private).await.unwrap();
    }
    assert_eq!(fixture.sh("ls .git/worktrees; find ../state/* -mindepth 1"), "unmounted");
    assert!(Worktree::remove(&fixture.repo, &fixture.base, &private).await.is_err());
    fixture.assert_healthy();
}

#[tokio::test]
async fn it_adds_nothing_to_the_users_git_directory() {
    let fixture = Fixture::new("").await;
    let before = fixture.sh("find .git | sort");
    fixture.agent(&fixture.worktree().await, "git switch -qc own; echo 1 >a; save; git tag own");
    assert_eq!(fixture.sh("find .git | sort"), before);
}

#[tokio::test]
async fn an_agent_commits_without_writing_anywhere_else() {
    let fixture = Fixture::new("echo 1 >a").await;
    let worktree = fixture.worktree().await;
    let files = || fixture.sh("find $BASE -type f -exec cksum {} +");
    let before = files();
    fixture.agent(&worktree, "echo 2 >a; save");
    let (after, writable) = (files(), worktree.writable());
    let written = after.lines().filter(|line| !before.contains(line));
    for file in written.map(|line| Path::new(line.splitn(3, ' ').last().unwrap())) {
        assert!(writable.iter().any(|dir| file.starts_with(dir)), "{file:?}");
    }
    for name in ["HEAD", "config", "hooks", "index", "lfs", "objects", "refs", "packed-refs"] {
        assert!(!writable.iter().any(|dir| fixture.repo.common_dir().join(name).starts_with(dir)));
    }
}

#[tokio::test]
async fn bytecode_goes_with_the_module_that_it_was_made_from() {
    let fixture =
        Fixture::new("mkdir a b; touch a/m.py b/m.py; echo __pycache__ >.gitignore").await;
    let head = fixture.sh("git rev-parse HEAD").into();
    for is_saved in [false, true] {
        let mut worktree = fixture.worktree().await;
        fixture.agent(&worktree, "echo 1 >a/m.py; mkdir -p a/__pycache__ b/__pycache__");
        if is_saved {
            worktree.snapshot().await.unwrap();
        }
        worktree.checkout(&head, None).await.unwrap();
        assert_eq!(fixture.agent(&worktree, "find . -name __pycache__"), "./b/__pycache__");
    }
}

#[tokio::test]
async fn only_ignored_files_survive_between_tasks() {
    let fixture =
        Fixture::new("mkdir src; echo 1 | tee src/a b; printf 'out/\n*.o' >.gitignore").await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(
        &worktree,
        "echo 2 >src/a; rm b; mkdir -p out/x new/deep empty/too
        touch out/x/y src/a.o new/b.o new/deep/c; mkfifo pipe",
    );
    assert_eq!(fixture.work(&mut worktree).await, "D b, A new/deep/c, M src/a");
    fixture.agent(&worktree, "touch by-a-check src/too");
    fixture.reset(&mut worktree).await;
    assert_eq!(
        fixture.names(&worktree),
        ".gitignore b new new/b.o out out/x out/x/y src src/a src/a.o"
    );
    assert_eq!(worktree.ignored().await.unwrap(), paths(&["new", "out", "src/a.o"]));

    fixture.agent(&worktree, "touch new/late");
    assert_eq!(fixture.work(&mut worktree).await, "A new/late");
}

#[tokio::test]
async fn a_cache_that_ignores_itself_stays_warm() {
    let fixture = Fixture::new("").await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "mkdir .venv; echo '*' >.venv/.gitignore; touch .venv/pyvenv.cfg");
    assert_eq!(fixture.work(&mut worktree).await, "");
    fixture.reset(&mut worktree).await;
    assert_eq!(fixture.names(&worktree), ".venv .venv/.gitignore .venv/pyvenv.cfg");
}

#[tokio::test]
async fn a_new_rule_takes_out_what_was_never_committed() {
    let fixture = Fixture::new("touch old.o").await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "touch new.o");
    assert_eq!(fixture.work(&mut worktree).await, "A new.o");
    fixture.agent(&worktree, "echo '*.o' >.gitignore");
    assert_eq!(fixture.work(&mut worktree).await, "A .gitignore");
}

#[tokio::test]
async fn another_tree_shows_to_the_agent_as_uncommitted_work() {
    let fixture = Fixture::new("echo 1 | tee a b").await;
    let (head, other) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", "echo 2 >a; mv b c"));
    let mut worktree = fixture.open("w").await;
    for _ in 0..2 {
        worktree.checkout(&head, Some(&other)).await.unwrap();
        assert_eq!(
            fixture.agent(&worktree, "git status --porcelain; git add -A"),
            " M a\n D b\n?? c"
        );
        assert_eq!(fixture.work(&mut worktree).await, "M a, D b, A c");
    }
}

#[tokio::test]
async fn unchanged_files_keep_their_time_so_that_builds_stay_warm() {
    let fixture = Fixture::new("echo 1 | tee a b").await;
    let mut worktree = fixture.worktree().await;
    let before = fixture.agent(&worktree, "echo 2 >b; ls -i a");
    let modified =
        || fixture.worktree_paths("w").0.join("a").metadata().unwrap().modified().unwrap();
    fixture.land(&mut worktree, &fixture.oid("HEAD")).await;
    let time = modified();
    fixture.reset(&mut worktree).await;
    fixture.reset(&mut fixture.open("w").await).await;
    assert_eq!((fixture.agent(&worktree, "ls -i a"), modified()), (before, time));
}

#[tokio::test]
async fn links_modes_and_odd_names_make_the_round_trip() {
    let make = r#"for name in ' a b' -rf ':(glob)*' '"q"\' 'line
break' é "$(printf 'tab\t')"; do echo 1 >"./$name"; done
        touch "$(printf 'latin\351')" 2>/dev/null || :
        mkdir :d; touch :d/run; chmod +x :d/run; ln -s nowhere dangling; ln -s :d to-dir"#;
    let fixture = Fixture::new("").await;
    let (base, expected) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", make));
    fixture.sh("git config core.fileMode false; git config core.symlinks false");
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, make);
    let listing = |worktree: &Worktree| fixture.agent(worktree, "ls -RF .");
    let made = listing(&worktree);
    assert_eq!(
        worktree.snapshot().await.unwrap().tree,
        fixture.oid(&format!("{expected}^{{tree}}"))
    );

    worktree.checkout(&base, None).await.unwrap();
    assert_eq!(fixture.names(&worktree), "");
    worktree.checkout(&expected, None).await.unwrap();
    assert_eq!(listing(&worktree), made);
}

#[tokio::test]
async fn a_name_that_git_refuses_is_reported() {
    let fixture = Fixture::new("").await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "touch 'git~1' fine");
    let snapshot = worktree.snapshot().await.unwrap();
    assert_eq!(snapshot.warnings, ["Git cannot store a file named \"git~1\"."]);
    assert_eq!(fixture.repo.list(&snapshot.tree).await.unwrap(), paths(&["fine"]));
}

#[tokio::test]
async fn the_users_filters_apply_both_ways() {
    let fixture = Fixture::new(
        r#"printf '[includeIf "gitdir:%s/"]\npath = filters' $PWD >>~/.gitconfig
        git config -f ~/filters filter.case.clean 'tr a-z A-Z'
        git config -f ~/filters filter.case.smudge 'tr A-Z a-z'
        printf '*.up filter=case\n*.bat eol=crlf' >.gitattributes; echo old >a.up; echo x >a.bat
        git add .; git config core.safecrlf true; git rm -q --cached a.bat; printf 'x\r\n' >a.bat"#,
    )
    .await;
    let mut worktree = fixture.worktree().await;
    assert_eq!(
        fixture.agent(&worktree, "cat a.bat a.up; echo new >b.up; echo y >b.bat"),
        "x\r\nold"
    );
    let tree = worktree.snapshot().await.unwrap().tree;
    assert_eq!(
        fixture.sh(&format!("git show {tree}:a.up {tree}:b.up {tree}:b.bat")),
        "OLD\nNEW\ny"
    );
}

#[tokio::test]
async fn the_users_index_settings_hide_nothing() {
    let fixture = Fixture::new("mkdir in out; echo 1 | tee in/a out/b").await;
    fixture.sh("git sparse-checkout set --sparse-index in
        for it in ignoreStat=true splitIndex=true trustctime=false checkStat=minimal untrackedCache=true
        do git config core.${it%=*} ${it#*=}; done; git config feature.manyFiles true");
    let before = fixture.sh("ls .git | grep -v worktrees; cksum .git/index");
    let mut worktree = fixture.worktree().await;
    assert_eq!(fixture.names(&worktree), "in in/a out out/b");
    fixture.agent(&worktree, "echo 2 | tee in/a out/b out/c");
    assert_eq!(fixture.work(&mut worktree).await, "M in/a, M out/b, A out/c");
    fixture.reset(&mut worktree).await;
    assert_eq!(fixture.sh("ls .git | grep -v worktrees; cksum .git/index"), before);
}

#[tokio::test]
async fn a_change_of_rules_counts_at_once() {
    let fixture = Fixture::new("mkdir d; touch d/keep .gitignore").await;
    let ignoring = fixture.commit_on("HEAD", "echo a >.gitignore");
    let mut worktree = fixture.worktree().await;
    let steps = [
        ("touch d/a", "A d/a"),
        ("echo b >.gitignore; touch d/b", "M .gitignore, A d/a"),
        ("printf 'c\\n.gitignore' >d/.gitignore; touch d/c", "M .gitignore, A d/a"),
        ("rm d/.gitignore", "M .gitignore, A d/a, A d/c"),
        ("echo e >>$BASE/project/.git/info/exclude; touch d/e", "M .gitignore, A d/a, A d/c"),
    ];
    for (script, expected) in steps {
        fixture.agent(&worktree, script);
        assert_eq!(fixture.work(&mut worktree).await, expected, "{script}");
    }
    fixture.reset(&mut worktree).await;
    fixture.agent(&worktree, "touch d/a");
    worktree.checkout(&ignoring, None).await.unwrap();
    assert_eq!(fixture.names(&worktree), ".gitignore d d/a d/e d/keep");
}

#[tokio::test]
async fn a_snapshot_of_many_directories_is_the_tree_that_git_would_make() {
    let fixture =
        Fixture::new("mkdir $(seq 300); for dir in $(seq 300); do echo 1 >$dir/a; done").await;
    let mut worktree = fixture.worktree().await;
    for script in
        ["echo 2 | tee 1/a 99/a 200/b; rm -r 299", "for dir in *; do echo 3 >$dir/a; done"]
    {
        let expected =
            fixture.agent(&worktree, &format!("({script}) >/dev/null; git add -A; git write-tree"));
        assert_eq!(worktree.snapshot().await.unwrap().tree.as_str(), expected);
    }
}

#[tokio::test]
async fn a_mode_that_git_no_longer_writes_is_no_obstacle() {
    let fixture = Fixture::raw(
        "git init -q; tree=$(echo \"100664 blob $(git hash-object -w /dev/null)\told\" | git mktree)
        git reset -q --hard $(git commit-tree -m old $tree)",
    )
    .await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "touch new");
    assert_eq!(fixture.work(&mut worktree).await, "A new");
    // So many changes have git write the whole tree, with today's modes.
    fixture.agent(&worktree, "touch $(seq 40)");
    assert!(!fixture.work(&mut worktree).await.contains("old"));
}

#[tokio::test]
async fn a_rename_that_only_changes_case_is_seen_where_the_disk_folds_case() {
    let fixture = Fixture::new("echo 1 >Button.js").await;
    let mut worktree = fixture.worktree().await;
    // Under test, the first of these names is then no longer listed.
    let rename = "ln Button.js button.js";
    fixture.agent(&worktree, rename);
    fixture.reset(&mut worktree).await;
    assert_eq!(fixture.names(&worktree), "Button.js");

    fixture.agent(&worktree, rename);
    assert_eq!(fixture.work(&mut worktree).await, "D Button.js, A button.js");
}

#[tokio::test]
async fn a_file_that_git_refuses_costs_no_other_and_is_kept_as_it_is() {
    let attributes =
        "printf '*.ps1 text working-tree-encoding=UTF-16\\n*.psd filter=gone\\n' >.gitattributes";
    let fixture = Fixture::new(&format!("{attributes}; echo 1 >a; echo 1 >b.psd")).await;
    let mut worktree = fixture.worktree().await;
    fixture.sh("git config filter.gone.required true; git config filter.gone.smudge cat");
    fixture.agent(&worktree, "echo 2 >a; echo 22 >b.psd; echo plain >c.ps1; touch d e");

    let snapshot = worktree.snapshot().await.unwrap();
    assert_eq!(fixture.changes(&fixture.oid("HEAD"), &snapshot.tree).await, "M a, A d, A e");
    let mut refused = snapshot.refused.unwrap();
    refused.paths.sort();
    assert_eq!(refused.paths, paths(&["b.psd", "c.ps1"]));
    assert_eq!(fixture.sh(&format!("git show {0}:b.psd {0}:c.ps1", refused.tree)), "22\nplain");

    worktree.checkout(&fixture.oid("HEAD"), None).await.unwrap();
    assert_eq!(fixture.agent(&worktree, "ls; cat b.psd"), "a\nb.psd\n1");
}
