//! Finding a repository, and reading the user's checkout.

use std::path::Path;

use super::{Lab, paths};
use crate::{Purpose, Repo, Status};

#[tokio::test]
async fn it_is_found_from_a_subdirectory_and_from_a_linked_worktree() {
    let lab = Lab::new("mkdir -p a/b; echo 1 >a/b/c").await;
    lab.sh("git worktree add -q -b other '../odd\nname'");
    assert_eq!(lab.discover("project/a/b").await.root(), lab.base.join("project"));

    let linked = lab.discover("odd\nname/a").await;
    assert_eq!(linked.root(), lab.base.join("odd\nname"));
    assert_eq!(linked.main_root(), lab.base.join("project"));
    assert_eq!(linked.common_dir(), lab.base.join("project/.git"));
    assert_eq!(linked.current_branch().await.unwrap().as_deref(), Some("other"));
    lab.sh("git checkout -q --detach");
    assert_eq!(lab.repo.current_branch().await.unwrap(), None);
}

#[tokio::test]
async fn outside_git_there_is_none_and_no_git_is_needed() {
    let lab = Lab::new("").await;
    assert!(Repo::discover(&lab.base.join("home"), &lab.env).await.unwrap().is_none());

    let mut env = lab.env.clone();
    env.set("PATH", "");
    assert!(Repo::discover(&lab.base.join("home"), &env).await.unwrap().is_none());
    let error = Repo::discover(lab.repo.root(), &env).await.unwrap_err();
    assert_eq!(error.to_string(), "git is not on PATH; install git 2.38 or later");
}

#[tokio::test]
async fn a_broken_checkout_is_an_error_in_gits_words() {
    let lab = Lab::new("").await;
    lab.sh("echo 'gitdir: /nowhere' >../home/.git");
    let error = Repo::discover(&lab.base.join("home"), &lab.env).await.unwrap_err();
    assert!(error.to_string().contains("not a git repository: /nowhere"), "{error}");
}

#[tokio::test]
async fn variables_that_point_git_elsewhere_are_dropped() {
    let mut lab = Lab::new("echo 1 >a").await;
    for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"] {
        lab.env.set(name, "/nowhere");
    }
    assert_eq!(lab.discover("project").await.status().await.unwrap(), Status::default());
}

#[tokio::test]
async fn an_old_git_is_named_with_the_version_needed() {
    let mut lab = Lab::new("").await;
    lab.repo.require_version().await.unwrap();
    lab.sh(r#"mkdir ../bin; cat >../bin/git <<END; chmod +x ../bin/git
#!/bin/sh
case "\$*" in *version) echo 'git version 2.37.1 (Apple Git-137.1)';; *) exec $(command -v git) "\$@";; esac
END"#);
    lab.env.set("PATH", lab.base.join("bin").display().to_string());
    let error = lab.discover("project").await.require_version().await.unwrap_err();
    assert!(matches!(error, crate::GitError::TooOld(_)));
    assert_eq!(
        error.to_string(),
        "git 2.37.1 (Apple Git-137.1) is too old; install git 2.38 or later"
    );
}

#[tokio::test]
async fn a_project_is_known_by_its_roots_and_remotes() {
    let lab = Lab::raw("git init -q").await;
    assert_eq!(lab.repo.root_commits().await.unwrap(), []);
    assert_eq!(lab.repo.resolve("HEAD").await.unwrap(), None);
    assert_eq!(lab.repo.remote_urls().await.unwrap(), [""; 0]);

    lab.sh("save; save; git remote add b git@example.com:a/b.git
        git remote add a 'https://me:p@ss@example.com/a@b.git?token=1'");
    assert_eq!(lab.repo.root_commits().await.unwrap(), [lab.oid("HEAD~")]);
    let urls = lab.repo.remote_urls().await.unwrap();
    assert_eq!(urls, ["git@example.com:a/b.git", "https://example.com/a@b.git"]);
}

#[tokio::test]
async fn any_text_may_be_resolved() {
    let lab = Lab::new("").await;
    lab.sh("git tag -a -m tag v1; save second");
    let first = lab.oid("HEAD~");
    for name in ["v1", "refs/tags/v1", "main~", ":/first", &first[..8], &first] {
        assert_eq!(lab.repo.resolve(name).await.unwrap().as_ref(), Some(&first), "{name}");
    }
    let zeros = "0".repeat(40);
    for name in ["", "--all", "no", "a\nHEAD", "\0", "@{u}", "^HEAD", "v1..main", "HEAD:", &zeros] {
        assert_eq!(lab.repo.resolve(name).await.unwrap(), None, "{name}");
    }
    for (name, is_valid) in [("a/é", true), ("-a", false), ("a..b", false), ("HEAD", false)] {
        assert_eq!(lab.repo.is_valid_branch_name(name).await.unwrap(), is_valid, "{name}");
    }
}

#[tokio::test]
async fn status_sorts_the_users_files_and_leaves_the_index_alone() {
    let lab =
        Lab::new("echo 1 | tee edited gone moved same; printf 'out/\n*.env' >.gitignore").await;
    lab.sh("echo 2 >edited; rm gone; git mv moved renamed; touch -t 200101010000 same
        mkdir -p new/deep out/deep; touch 'new/deep/a b' out/deep/x out/y new/.env");
    let index = lab.sh("cksum .git/index");
    let expected = Status {
        modified: paths(&["edited", "gone", "moved", "renamed"]),
        untracked: paths(&["new/deep/a b"]),
        ignored: paths(&["new/.env", "out"]),
    };
    assert_eq!(lab.repo.status().await.unwrap(), expected);
    assert_eq!(lab.sh("cksum .git/index"), index);
}

#[tokio::test]
async fn ignored_paths_are_those_with_a_rule_and_not_tracked() {
    let lab = Lab::new(
        "printf '*.log\n!keep.log\nout/\nlink' >.gitignore; touch old.log; git add -f old.log
        ln -s ../home link",
    )
    .await;
    let ignored = ["new.log", ":(top)a.log", "*.log", "out/", "out/a/b", "link/beyond"];
    let others = ["old.log", "keep.log", "a.txt", "../a.log", "/a.log", ""];
    let asked = paths(&[ignored, others].concat());
    assert_eq!(lab.repo.ignored(&asked).await.unwrap(), paths(&ignored));
}

#[tokio::test]
async fn a_snapshot_in_place_needs_no_commit_and_changes_nothing() {
    let lab = Lab::raw("git init -q; echo 1 >a; echo '*.log' >.gitignore; touch x.log").await;
    let index = lab.base.join("state/index");
    let before = lab.repo.snapshot_checkout(&index).await.unwrap();
    assert_eq!(lab.repo.list(&before).await.unwrap(), paths(&[".gitignore", "a"]));

    lab.sh("echo 2 >a; git init -q nested; touch nested/b");
    let after = lab.repo.snapshot_checkout(&index).await.unwrap();
    assert_eq!(lab.changes(&before, &after).await, "M a, A nested/b");
    assert_eq!(lab.sh("git ls-files; ls -A nested"), ".git\nb");
}

#[tokio::test]
async fn a_snapshot_in_place_keeps_tracked_files_that_a_rule_ignores() {
    let lab = Lab::new("echo '*.log' >.gitignore; echo 1 >a.log; git add -f a.log").await;
    lab.sh("echo 2 >a.log; git update-index --assume-unchanged a.log");
    let tree = lab.repo.snapshot_checkout(&lab.base.join("index")).await.unwrap();
    assert_eq!(lab.repo.read(&tree, Path::new("a.log")).await.unwrap().unwrap(), b"2\n");
}

#[tokio::test]
async fn a_ref_moves_only_from_where_it_was_expected() {
    let lab = Lab::new("save").await;
    let (old, new, name) = (lab.oid("HEAD~"), lab.oid("HEAD"), "refs/heads/ralph/検索");
    let swap = async |from, to| lab.repo.swap_ref(name, from, to).await.unwrap();
    assert!(swap(None, None).await);
    assert!(!swap(Some(&old), Some(&new)).await);
    assert!(swap(None, Some(&old)).await);
    assert!(!swap(None, Some(&new)).await);
    assert!(!swap(Some(&new), None).await);
    lab.sh("git pack-refs --all");
    assert!(swap(Some(&old), Some(&new)).await);
    assert_eq!(lab.oid(name), new);
    assert!(swap(Some(&new), None).await);
    assert_eq!(lab.repo.resolve(name).await.unwrap(), None);

    let error = lab.repo.swap_ref("refs/heads/main/x", None, Some(&new)).await.unwrap_err();
    assert!(error.to_string().contains("'refs/heads/main' exists"), "{error}");
}

#[tokio::test]
async fn refs_are_deleted_by_whole_names_only() {
    let lab = Lab::new("").await;
    let head = lab.oid("HEAD");
    for name in ["refs/ralph/p1/a", "refs/ralph/p1/b/c", "refs/ralph/p10/a"] {
        lab.repo.set_ref(name, &head).await.unwrap();
    }
    for _ in 0..2 {
        lab.repo.delete_refs("refs/ralph/p1").await.unwrap();
    }
    for name in ["", "refs/", "refs/*", "HEAD", "refs/../config", "refs/a\ndelete refs/heads/main"]
    {
        assert!(lab.repo.delete_refs(name).await.is_err(), "{name}");
        assert!(lab.repo.set_ref(name, &head).await.is_err(), "{name}");
    }
    let left = lab.sh("git for-each-ref --format='%(refname)'");
    assert_eq!(left, "refs/heads/main\nrefs/ralph/p10/a");
}

#[tokio::test]
async fn no_hook_or_monitor_runs() {
    let lab = Lab::new("echo 1 >a").await;
    let head = lab.oid("HEAD");
    lab.sh(r#"git init -q --bare ../remote; git remote add origin ../remote; mkdir -p .git/hooks
        for hook in reference-transaction post-index-change post-checkout post-merge pre-push watch
        do printf '#!/bin/sh\necho $0 >>$LAB/ran' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        git config core.fsmonitor $PWD/.git/hooks/watch; touch ../ran"#);
    let mut worktree = lab.worktree().await;
    lab.agent(&worktree, "echo 2 >a");
    let tree = worktree.snapshot().await.unwrap().tree;
    let tip = lab.repo.commit(&tree, Some(&head), "Edit", Purpose::Landing).await.unwrap();
    lab.repo.set_ref("refs/heads/ralph/x", &tip).await.unwrap();
    lab.repo.push("ralph/x", None, "refs/ralph/p/pushed").await.unwrap();
    lab.repo.fast_forward("main", &head, &tip, &lab.base.join("lock")).await.unwrap();
    assert_eq!(lab.sh("cat a ../ran"), "2");
}

// macOS refuses such file names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_ref_whose_name_is_not_utf8_is_never_taken_for_another() {
    let lab = Lab::new("").await;
    lab.sh(
        r#"name=$(printf 'caf\351'); git update-ref refs/ralph/p/$name HEAD; git switch -qc $name"#,
    );
    lab.repo.delete_refs("refs/ralph/p").await.unwrap();
    assert_eq!(lab.sh("git for-each-ref refs/ralph"), "");
    assert!(lab.repo.current_branch().await.unwrap_err().to_string().contains("is not UTF-8"));
}
