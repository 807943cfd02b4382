//! Trees, diffs and commits.

use std::path::Path;

use super::{Fixture, paths};
use crate::{CommitPurpose, Edit, LogEntry};

#[tokio::test]
async fn changes_name_every_file_also_where_a_directory_took_its_place() {
    let fixture =
        Fixture::new("mkdir -p d/e same; echo 1 | tee d/e/f same/a file mode old link").await;
    fixture.sh("rm -r d file link; echo 1 >d; mkdir file; echo 1 >file/in; chmod +x mode
        mv old new; ln -s new link; save");
    assert_eq!(
        fixture.changes(&fixture.oid("HEAD~"), &fixture.oid("HEAD^{tree}")).await,
        "A d, D d/e/f, D file, A file/in, M link, M mode, A new, D old"
    );
}

#[tokio::test]
async fn files_are_looked_up_by_their_literal_path() {
    let fixture = Fixture::new("mkdir d; echo 1 >'d/a\n*'").await;
    let head = fixture.oid("HEAD");
    for (path, exists) in [("./d/a\n*", true), ("d/", true), ("d/*", false), ("../d", false)] {
        assert_eq!(fixture.repo.exists(&head, Path::new(path)).await.unwrap(), exists, "{path}");
    }
    assert_eq!(fixture.repo.read(&head, Path::new("d/a\n*")).await.unwrap().unwrap(), b"1\n");
    assert_eq!(fixture.repo.read(&head, Path::new("d")).await.unwrap(), None);
    assert_eq!(fixture.repo.read(&head, Path::new("d/a\n*/x")).await.unwrap(), None);
    for unknown in ["1".repeat(40), "--help".to_owned()] {
        assert!(fixture.repo.exists(&unknown.into(), Path::new("d")).await.is_err());
    }
}

#[tokio::test]
async fn an_edited_tree_is_the_one_that_git_would_make() {
    let fixture =
        Fixture::new("mkdir -p a/b t; echo 1 | tee a/b/c a.b a0 run t/x t/y f; chmod +x run").await;
    fixture.sh("echo 2 >t/x; rm t/y; mkdir -p lone/deep; touch t/z lone/deep/file; save");
    let (first, head) = (fixture.oid("HEAD~"), fixture.oid("HEAD"));
    let write = |path: &str| Edit::Write(path.into(), b"3\n".to_vec());
    let take = |path: &str| Edit::CopyFrom(path.into(), first.clone());
    let edits = [
        write("run"),
        write("n/e/w"),
        write("t/q"),
        take("t"),
        take("lone/deep/file"),
        write("f/g"),
    ];
    let edited = fixture.repo.edit_tree(&head, &edits).await.unwrap();
    fixture.sh(
        "rm -r t lone f; git checkout -q HEAD~ t; mkdir -p n/e f; echo 3 | tee run n/e/w f/g; save",
    );
    assert_eq!(edited, fixture.oid("HEAD^{tree}"));

    let unchanged =
        fixture.repo.edit_tree(&head, &[take("f/none"), take("no/such")]).await.unwrap();
    assert_eq!(unchanged, fixture.repo.tree_of(&head).await.unwrap());
    for path in ["", "../a", "/a", "a/.GIT/config"] {
        assert!(fixture.repo.edit_tree(&head, &[write(path)]).await.is_err(), "{path}");
    }
}

#[tokio::test]
async fn a_diff_is_a_plain_patch_whatever_the_configuration() {
    let fixture = Fixture::new("printf '1\n\n2\n' >é; echo '* diff=x' >.gitattributes").await;
    fixture.sh("printf '1\n\n3\n4\n' >é; printf '\\0' >'b*'; save
        for it in color.ui=always diff.noprefix=true diff.external=false diff.x.textconv=false \
            diff.suppressBlankEmpty=true diff.context=0
        do git config ${it%=*} ${it#*=}; done");
    let (from, to) = (fixture.oid("HEAD~"), fixture.oid("HEAD"));
    let patch =
        String::from_utf8(fixture.repo.diff(&from, &to, usize::MAX).await.unwrap()).unwrap();
    assert!(patch.ends_with("--- a/é\n+++ b/é\n@@ -1,3 +1,4 @@\n 1\n \n-2\n+3\n+4\n"), "{patch}");
    assert_eq!(fixture.repo.diff(&from, &to, patch.len()).await.unwrap(), patch.as_bytes());
    assert_eq!(
        fixture.repo.diff(&from, &to, 30).await.unwrap(),
        b"diff --git a/b* b/b*\n[the diff is cut here: it is over 30 bytes]\n"
    );

    let counts = fixture.repo.line_counts(&from, &to, &paths(&["é", "b*"])).await.unwrap();
    assert_eq!(counts, [("b*".into(), 0, 0), ("é".into(), 2, 1)]);
    assert_eq!(fixture.repo.line_counts(&from, &to, &paths(&["*"])).await.unwrap(), []);
}

#[tokio::test]
async fn a_commit_is_the_users_or_else_ralphs() {
    let mut fixture = Fixture::new("").await;
    let head = fixture.oid("HEAD");
    let show = "git log -1 --format='%an %ae, %cn, %P, %B'";
    let commit = fixture
        .repo
        .commit(&head, Some(&head), "# A\0\n\nB", CommitPurpose::Landing)
        .await
        .unwrap();
    assert_eq!(
        fixture.sh(&format!("{show} {commit}")),
        format!("Ada ada@example.com, Ada, {head}, # A\n\nB")
    );

    fixture.sh("printf '[user]\nuseConfigOnly' >~/.gitconfig");
    fixture.repo = fixture.discover("project").await;
    let commit = fixture.repo.commit(&head, None, "C", CommitPurpose::Landing).await.unwrap();
    fixture.repo.set_ref("refs/heads/ralph/x", &commit).await.unwrap();
    assert_eq!(fixture.sh(&format!("{show} ralph/x")), "Ralph ralph@localhost, Ralph, , C");
    fixture.assert_healthy();
}

#[tokio::test]
async fn what_lands_is_signed_if_the_user_signs() {
    let fixture = Fixture::new("echo 1 >a").await;
    let (base, onto) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", "touch b"));
    fixture.sh(r#"git config commit.gpgsign yes; git config log.showSignature true
        if command -v ssh-keygen; then
            ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "* $(cat ~/key.pub)" >~/signers
            git config gpg.format ssh; git config user.signingKey ~/key
            git config gpg.ssh.allowedSignersFile ~/signers
        else
            printf '%s\n' '#!/bin/sh' 'cat >/dev/null; printf "\n[GNUPG:] SIG_CREATED \n" >&2' \
                'printf -- "-----BEGIN PGP SIGNATURE-----\n-----END PGP SIGNATURE-----\n"' >~/gpg
            chmod +x ~/gpg; git config gpg.program ~/gpg
        fi"#);
    let message = "Edit\n\nRalph-Attempt: 1";
    let signed =
        fixture.repo.commit(&base, Some(&base), message, CommitPurpose::Landing).await.unwrap();
    let scratch =
        fixture.repo.commit(&base, Some(&base), message, CommitPurpose::Scratch).await.unwrap();
    let replayed = fixture.repo.replay(&base, &scratch, &onto).await.unwrap().head;
    for (commit, count) in [(&signed, "1"), (&scratch, "0"), (&replayed, "1")] {
        assert_eq!(fixture.sh(&format!("git cat-file -p {commit} | grep -c ^gpgsig || :")), count);
    }
    fixture.sh(&format!("[ ! -e ~/key ] || git verify-commit {signed} {replayed}"));
    assert_eq!(fixture.repo.log(None, &signed).await.unwrap()[0].attempt, "1");
}

#[tokio::test]
async fn a_failure_to_sign_is_reported_and_can_be_fixed() {
    let fixture = Fixture::new("").await;
    let head = fixture.oid("HEAD");
    fixture.sh("git config commit.gpgsign true; git config gpg.program false");
    let error = fixture.repo.commit(&head, None, "A", CommitPurpose::Landing).await.unwrap_err();
    assert!(error.to_string().contains("gpg failed to sign"), "{error}");
    fixture.sh("git config commit.gpgsign false");
    fixture.repo.commit(&head, None, "A", CommitPurpose::Landing).await.unwrap();
}

#[tokio::test]
async fn the_log_holds_the_commits_with_our_trailer() {
    let fixture = Fixture::new("").await;
    fixture.sh("save 'One\n\nRalph-Plan: p\nRalph-Task: a: b\nRalph-Attempt: 1'
        save 'Quote\n\nRalph-Attempt: 9\n\nSo it said.'
        save 'Two\n\nRalph-Task: x\n\nRalph-Attempt: 2\nSigned-off-by: Ada'");
    let (one, two) = (fixture.oid("HEAD~2"), fixture.oid("HEAD"));
    let entry = |commit, [plan, task, attempt]: [&str; 3]| LogEntry {
        grade: String::new(),
        commit,
        plan: plan.into(),
        task: task.into(),
        attempt: attempt.into(),
    };
    let expected = [entry(one.clone(), ["p", "a: b", "1"]), entry(two.clone(), ["", "", "2"])];
    assert_eq!(fixture.repo.log(None, &two).await.unwrap(), expected);
    assert_eq!(fixture.repo.log(Some(&one), &two).await.unwrap(), expected[1..]);

    assert!(fixture.repo.is_ancestor(&one, &two).await.unwrap());
    assert!(!fixture.repo.is_ancestor(&two, &one).await.unwrap());
    let side = fixture.commit_on(&one, "touch a");
    assert_eq!(fixture.repo.merge_base(&side, &two).await.unwrap(), Some(one));
    let unrelated = fixture.repo.commit(&two, None, "Root", CommitPurpose::Scratch).await.unwrap();
    assert_eq!(fixture.repo.merge_base(&unrelated, &two).await.unwrap(), None);
}

#[tokio::test]
async fn a_tree_from_an_old_tool_can_be_edited_and_a_harmful_one_cannot_be_read() {
    let fixture = Fixture::new("touch a").await;
    let dir = crate::object::object_id(&fixture.oid("HEAD^{tree}")).unwrap();
    let tree_of = async |entry: &str| {
        let bytes = [entry.as_bytes(), b"\0", dir.as_slice()].concat();
        fixture.repo.write_object(gix_object::Kind::Tree, bytes).await.unwrap()
    };
    let edits = [Edit::Write("b".into(), Vec::new())];
    let edited = fixture.repo.edit_tree(&tree_of("040000 d").await, &edits).await.unwrap();
    assert_eq!(edited.as_str(), fixture.sh(&format!("git ls-tree {edited} | git mktree")));

    for entry in ["40000 ..", "40000 a/b", "40000 ", "mode a"] {
        let tree = tree_of(entry).await;
        let error = fixture.repo.list(&tree).await.unwrap_err();
        assert_eq!(error.to_string(), format!("the tree {tree} is damaged; run `git fsck`"));
    }
}
