//! Finding a repository, and reading the user's checkout.

use std::path::Path;

use super::{Fixture, paths};
use crate::{CommitPurpose, Repo, Status};

#[tokio::test]
async fn it_is_found_from_a_subdirectory_and_from_a_linked_worktree() {
    let fixture = Fixture::new("mkdir -p a/b; echo 1 >a/b/c").await;
    fixture.sh("git worktree add -q -b other '../odd\nname'");
    assert_eq!(fixture.discover("project/a/b").await.root(), fixture.base.join("project"));

    let linked = fixture.discover("odd\nname/a").await;
    assert_eq!(linked.root(), fixture.base.join("odd\nname"));
    assert_eq!(linked.main_root(), fixture.base.join("project"));
    assert_eq!(linked.common_dir(), fixture.base.join("project/.git"));
    assert_eq!(linked.current_branch().await.unwrap().as_deref(), Some("other"));
    fixture.sh("git checkout -q --detach");
    assert_eq!(fixture.repo.current_branch().await.unwrap(), None);
}

#[tokio::test]
async fn outside_git_there_is_none_and_no_git_is_needed() {
    let fixture = Fixture::new("").await;
    assert!(Repo::discover(&fixture.base.join("home"), &fixture.env).await.unwrap().is_none());

    let mut env = fixture.env.clone();
    env.set("PATH", "");
    assert!(Repo::discover(&fixture.base.join("home"), &env).await.unwrap().is_none());
    let error = Repo::discover(fixture.repo.root(), &env).await.unwrap_err();
    assert_eq!(error.to_string(), "git is not on PATH; install git 2.38 or later");
}

#[tokio::test]
async fn a_broken_checkout_is_an_error_with_gits_message() {
    let fixture = Fixture::new("").await;
    fixture.sh("echo 'gitdir: /nowhere' >../home/.git");
    let error = Repo::discover(&fixture.base.join("home"), &fixture.env).await.unwrap_err();
    assert!(error.to_string().contains("not a git repository: /nowhere"), "{error}");
}

#[tokio::test]
async fn variables_that_point_git_elsewhere_are_dropped() {
    let mut fixture = Fixture::new("echo 1 >a").await;
    for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"] {
        fixture.env.set(name, "/nowhere");
    }
    assert_eq!(fixture.discover("project").await.status().await.unwrap(), Status::default());
}

#[tokio::test]
async fn an_old_git_is_named_with_the_version_needed() {
    let mut fixture = Fixture::new("").await;
    fixture.repo.require_version().await.unwrap();
    fixture.sh(r#"mkdir ../bin; cat >../bin/git <<END; chmod +x ../bin/git
#!/bin/sh
case "\$*" in *version) echo 'git version 2.37.1 (Apple Git-137.1)';; *) exec $(command -v git) "\$@";; esac
END"#);
    fixture.env.set("PATH", fixture.base.join("bin").display().to_string());
    let error = fixture.discover("project").await.require_version().await.unwrap_err();
    assert!(matches!(error, crate::GitError::TooOld(_)));
    assert_eq!(
        error.to_string(),
        "git 2.37.1 (Apple Git-137.1) is too old; install git 2.38 or later"
    );
}

#[tokio::test]
async fn a_project_is_known_by_its_roots_and_remotes() {
    let fixture = Fixture::raw("git init -q").await;
    assert_eq!(fixture.repo.root_commits().await.unwrap(), []);
    assert_eq!(fixture.repo.resolve("HEAD").await.unwrap(), None);
    assert_eq!(fixture.repo.remote_urls().await.unwrap(), [""; 0]);

    fixture.sh("save; save; git remote add b git@example.com:a/b.git
        git remote add a 'https://me:p@ss@example.com/a@b.git?token=1'");
    assert_eq!(fixture.repo.root_commits().await.unwrap(), [fixture.oid("HEAD~")]);
    let urls = fixture.repo.remote_urls().await.unwrap();
    assert_eq!(urls, ["git@example.com:a/b.git", "https://example.com/a@b.git"]);
}

#[tokio::test]
async fn any_text_may_be_resolved() {
    let fixture = Fixture::new("").await;
    fixture.sh("git tag -a -m tag v1; save second");
    let first = fixture.oid("HEAD~");
    for name in ["v1", "refs/tags/v1", "main~", ":/first", &first[..8], &first] {
        assert_eq!(fixture.repo.resolve(name).await.unwrap().as_ref(), Some(&first), "{name}");
    }
    let zeros = "0".repeat(40);
    for name in ["", "--all", "no", "a\nHEAD", "\0", "@{u}", "^HEAD", "v1..main", "HEAD:", &zeros] {
        assert_eq!(fixture.repo.resolve(name).await.unwrap(), None, "{name}");
    }
    for (name, is_valid) in [("a/é", true), ("-a", false), ("a..b", false), ("HEAD", false)] {
        assert_eq!(fixture.repo.is_valid_branch_name(name).await.unwrap(), is_valid, "{name}");
    }
}

#[tokio::test]
async fn status_sorts_the_users_files_and_leaves_the_index_alone() {
    let fixture =
        Fixture::new("echo 1 | tee edited gone moved same; printf 'out/\n*.env' >.gitignore").await;
    fixture.sh("echo 2 >edited; rm gone; git mv moved renamed; touch -t 200101010000 same
        mkdir -p new/deep out/deep; touch 'new/deep/a b' out/deep/x out/y new/.env");
    let index = fixture.sh("cksum .git/index");
    let expected = Status {
        modified: paths(&["edited", "gone", "moved", "renamed"]),
        untracked: paths(&["new/deep/a b"]),
        ignored: paths(&["new/.env", "out"]),
    };
    assert_eq!(fixture.repo.status().await.unwrap(), expected);
    assert_eq!(fixture.sh("cksum .git/index"), index);
}

#[tokio::test]
async fn ignored_paths_are_those_with_a_rule_and_not_tracked() {
    let fixture = Fixture::new(
        "printf '*.log\n!keep.log\nout/\nlink' >.gitignore; touch old.log; git add -f old.log
        ln -s ../home link",
    )
    .await;
    let ignored = ["new.log", ":(top)a.log", "*.log", "out/", "out/a/b", "link/beyond"];
    let others = ["old.log", "keep.log", "a.txt", "../a.log", "/a.log", ""];
    let asked = paths(&[ignored, others].concat());
    assert_eq!(fixture.repo.ignored(&asked).await.unwrap(), paths(&ignored));
}

#[tokio::test]
async fn a_snapshot_in_place_needs_no_commit_and_changes_nothing() {
    let fixture =
        Fixture::raw("git init -q; echo 1 >a; echo '*.log' >.gitignore; touch x.log").await;
    let index = fixture.base.join("state/index");
    let before = fixture.repo.snapshot_checkout(&index).await.unwrap();
    assert_eq!(fixture.repo.list(&before).await.unwrap(), paths(&[".gitignore", "a"]));

    fixture.sh("echo 2 >a; git init -q nested; touch nested/b");
    let after = fixture.repo.snapshot_checkout(&index).await.unwrap();
    assert_eq!(fixture.changes(&before, &after).await, "M a, A nested/b");
    assert_eq!(fixture.sh("git ls-files; ls -A nested"), ".git\nb");
}

#[tokio::test]
async fn a_snapshot_in_place_keeps_tracked_files_that_a_rule_ignores() {
    let fixture = Fixture::new("echo '*.log' >.gitignore; echo 1 >a.log; git add -f a.log").await;
    fixture.sh("echo 2 >a.log; git update-index --assume-unchanged a.log");
    let tree = fixture.repo.snapshot_checkout(&fixture.base.join("index")).await.unwrap();
    assert_eq!(fixture.repo.read(&tree, Path::new("a.log")).await.unwrap().unwrap(), b"2\n");
}

#[tokio::test]
async fn a_ref_moves_only_from_where_it_was_expected() {
    let fixture = Fixture::new("save").await;
    let (old, new, name) = (fixture.oid("HEAD~"), fixture.oid("HEAD"), "refs/heads/ralph/検索");
    let swap = async |from, to| fixture.repo.swap_ref(name, from, to).await.unwrap();
    assert!(swap(None, None).await);
    assert!(!swap(Some(&old), Some(&new)).await);
    assert!(swap(None, Some(&old)).await);
    assert!(!swap(None, Some(&new)).await);
    assert!(!swap(Some(&new), None).await);
    fixture.sh("git pack-refs --all");
    assert!(swap(Some(&old), Some(&new)).await);
    assert_eq!(fixture.oid(name), new);
    assert!(swap(Some(&new), None).await);
    assert_eq!(fixture.repo.resolve(name).await.unwrap(), None);

    let error = fixture.repo.swap_ref("refs/heads/main/x", None, Some(&new)).await.unwrap_err();
    assert!(error.to_string().contains("'refs/heads/main' exists"), "{error}");
}

#[tokio::test]
async fn refs_are_deleted_by_whole_names_only() {
    let fixture = Fixture::new("").await;
    let head = fixture.oid("HEAD");
    for name in ["refs/ralph/p1/a", "refs/ralph/p1/b/c", "refs/ralph/p10/a"] {
        fixture.repo.set_ref(name, &head).await.unwrap();
    }
    for _ in 0..2 {
        fixture.repo.delete_refs("refs/ralph/p1").await.unwrap();
    }
    for name in ["", "refs/", "refs/*", "HEAD", "refs/../config", "refs/a\ndelete refs/heads/main"]
    {
        assert!(fixture.repo.delete_refs(name).await.is_err(), "{name}");
        assert!(fixture.repo.set_ref(name, &head).await.is_err(), "{name}");
    }
    let left = fixture.sh("git for-each-ref --format='%(refname)'");
    assert_eq!(left, "refs/heads/main\nrefs/ralph/p10/a");
}

#[tokio::test]
async fn no_hook_or_monitor_runs() {
    let fixture = Fixture::new("echo 1 >a").await;
    let head = fixture.oid("HEAD");
    fixture.sh(r#"git init -q --bare ../remote; git remote add origin ../remote; mkdir -p .git/hooks
        for hook in reference-transaction post-index-change post-checkout post-merge pre-push watch
        do printf '#!/bin/sh\necho $0 >>$BASE/ran' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        git config core.fsmonitor $PWD/.git/hooks/watch; touch ../ran"#);
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "echo 2 >a");
    let tree = worktree.snapshot().await.unwrap().tree;
    let tip =
        fixture.repo.commit(&tree, Some(&head), "Edit", CommitPurpose::Landing).await.unwrap();
    fixture.repo.set_ref("refs/heads/ralph/x", &tip).await.unwrap();
    fixture.repo.push("ralph/x", "origin", "refs/ralph/p/pushed").await.unwrap();
    fixture.repo.fast_forward("main", &head, &tip, &fixture.base.join("lock")).await.unwrap();
    assert_eq!(fixture.sh("cat a ../ran"), "2");
}

// macOS refuses such file names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_ref_whose_name_is_not_utf8_is_never_taken_for_another() {
    let fixture = Fixture::new("").await;
    fixture.sh(
        r#"name=$(printf 'caf\351'); git update-ref refs/ralph/p/$name HEAD; git switch -qc $name"#,
    );
    fixture.repo.delete_refs("refs/ralph/p").await.unwrap();
    assert_eq!(fixture.sh("git for-each-ref refs/ralph"), "");
    assert!(fixture.repo.current_branch().await.unwrap_err().to_string().contains("is not UTF-8"));
}
