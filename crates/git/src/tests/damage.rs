//! Commits whose objects `git gc --prune=now` has removed.

use super::Fixture;

/// `lose NAME` removes an object.
const LOSE: &str = "lose() { rm -f .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }";

#[tokio::test]
async fn a_damaged_ref_is_deleted_and_the_rest_of_its_history_is_found() {
    for lost in ["two:two", "two^{tree}", "two"] {
        let fixture = Fixture::new("").await;
        let base = fixture.oid("HEAD");
        fixture.sh("git switch -qc work; for n in one two three; do echo $n >$n; save; done
            git switch -q main; git reflog expire --expire=now --all
            git update-ref refs/ralph/p/whole work~2; git update-ref refs/ralph/p/two work~");
        let [one, two, three] = ["work~2", "work~", "work"].map(|it| fixture.oid(it));
        assert!(fixture.repo.is_whole(&[&three], &base).await.unwrap());
        fixture.sh(&format!("{LOSE}; lose 'ralph/p/{lost}'"));

        let repo = fixture.discover("project").await;
        let own = ["refs/heads/work".to_owned(), "refs/ralph/p/".to_owned()];
        let deleted = repo.delete_damaged_refs(&own, &base).await.unwrap();
        assert_eq!(deleted, [(own[0].clone(), three.clone()), ("refs/ralph/p/two".into(), two)]);
        let last = repo.last_whole_commit(&base, &three, std::slice::from_ref(&one)).await;
        assert_eq!(last.unwrap(), one, "{lost}");
        fixture.sh("git gc -q --prune=now");
        fixture.assert_healthy();
    }
}

#[tokio::test]
async fn each_use_of_a_missing_object_is_known_as_that() {
    for lost in ["a", "dir"] {
        let fixture = Fixture::new("echo 1 >a").await;
        let (base, mut worktree) = (fixture.oid("HEAD"), fixture.worktree().await);
        let work = fixture.commit_on("HEAD", "echo 2 >a; mkdir dir; touch dir/b");
        let other = fixture.commit_on("HEAD", "echo 3 >a; mkdir dir; touch dir/c");
        fixture.sh(&format!("{LOSE}; lose {work}:{lost}"));

        let errors = [
            worktree.checkout(&work, None).await.unwrap_err(),
            fixture.repo.merge(&base, &other, &work).await.unwrap_err(),
            fixture.repo.diff(&base, &work, 1000).await.unwrap_err(),
        ];
        for error in errors {
            assert!(error.is_missing_object(), "{lost}: {error}");
        }
    }
}
