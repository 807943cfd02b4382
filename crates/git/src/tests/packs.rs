//! Packs and LFS contents from a machine that is not trusted.

use std::fs::File;
use std::io::{Seek, Write};

use flate2::write::ZlibEncoder;

use super::Fixture;
use crate::LfsId;

fn file(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    file
}

/// The start of a pack of one object, with this header and these contents.
fn pack_of(header: &[u8], contents: &[u8]) -> File {
    let mut encoder =
        ZlibEncoder::new([b"PACK\0\0\0\x02\0\0\0\x01", header].concat(), Default::default());
    encoder.write_all(contents).unwrap();
    file(&encoder.finish().unwrap())
}

#[tokio::test]
async fn a_pack_is_taken_only_if_it_is_whole_and_holds_only_files() {
    let (here, there) = (Fixture::new("echo a >a").await, Fixture::new("echo a >a").await);
    there.sh("echo b >b; save; echo c >c; save");
    let [base, middle, top, commit] =
        ["HEAD~2^{tree}", "HEAD~^{tree}", "HEAD^{tree}", "HEAD"].map(|it| there.oid(it));
    let send = async |want, have| {
        let pack = file(b"");
        there
            .repo
            .pack_plainly(std::slice::from_ref(want), std::slice::from_ref(have), &pack)
            .await
            .unwrap();
        here.repo.unpack_untrusted(pack, &here.base).await
    };
    assert!(send(&commit, &base).await.unwrap_err().to_string().contains("other than files"));
    assert!(send(&top, &middle).await.is_err() && !here.repo.has(&top).await.unwrap());
    send(&top, &base).await.unwrap();
    assert_eq!(here.changes(&base, &top).await, there.changes(&base, &top).await);
    here.assert_healthy();
}

#[tokio::test]
async fn a_pack_that_would_fill_the_disk_or_lies_about_its_size_never_reaches_git() {
    let here = Fixture::new("").await;
    for (pack, said) in [
        (pack_of(&[0xb0, 0x80, 0x80, 0x80, 0x80, 0x01], b""), "more than 2 GiB"),
        (pack_of(&[0x31], &[0; 1000]), "not of the size"),
        (pack_of(&[0x71], b"a"), "other than files"),
        (pack_of(&[0xb0; 12], b""), "has no end"),
        (file(b"PACK\0\0\0\x02\xff\0\0\0"), "more than 200000 objects"),
        (file(b"not a pack at all"), "no pack"),
    ] {
        let error = here.repo.unpack_untrusted(pack, &here.base).await.unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[tokio::test]
async fn lfs_contents_are_stored_only_under_their_own_hash() {
    let here = Fixture::new("").await;
    assert!(LfsId::try_from(format!("../../{}", "a".repeat(58))).is_err());
    let of_a = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";
    let id = LfsId::try_from(of_a.to_owned()).unwrap();
    let path = here.repo.common_dir().join(id.path());
    assert!(here.repo.add_lfs_contents(&id, file(b"b")).await.is_err() && !path.exists());
    here.repo.add_lfs_contents(&id, file(b"a")).await.unwrap();
    assert_eq!(std::fs::read(path).unwrap(), b"a");
}
