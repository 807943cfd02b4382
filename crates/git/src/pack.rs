//! Moving objects between repositories that share no disk, as packs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use gix_object::Kind;
use ralph_model::Oid;

use crate::command::Git;
use crate::disk::blocking;
use crate::error::{GitError, IoContext, Result};
use crate::object::checked_oid;
use crate::repo::Repo;

/// How large the objects of an untrusted pack may be, together and uncompressed.
pub const MAX_UNTRUSTED_BYTES: u64 = 2 << 30;
const MAX_UNTRUSTED_OBJECTS: u32 = 200_000;

/// Git's own threshold. Many small packs would slow every lookup down.
const MAX_LOOSE_OBJECTS: u32 = 100;

impl Repo {
    /// Whether the repository has this commit or tree.
    pub async fn has(&self, oid: &Oid) -> Result<bool> {
        Ok(self.find_object(checked_oid(oid)?, Kind::Tree).await?.is_some())
    }

    /// Writes to `file` what `want` leads to, less what `have` does. Both hold commits, trees or tags.
    /// The parents of `shallow` are left out.
    pub async fn pack(
        &self,
        want: &[Oid],
        have: &[Oid],
        shallow: Option<&Oid>,
        file: &File,
    ) -> Result<()> {
        let git = self.git("pack-objects --revs --stdout --quiet --delta-base-offset");
        let shallow =
            shallow.map(checked_oid).transpose()?.map(|commit| format!("--shallow {commit}\n"));
        self.write_pack(git, shallow.unwrap_or_default() + &self.revisions(want, have).await?, file)
            .await
    }

    /// As [`Self::pack`], for [`Self::unpack_untrusted`]. With no deltas, its size is plain to see.
    pub async fn pack_plainly(&self, want: &[Oid], have: &[Oid], file: &File) -> Result<()> {
        let git = self.git("pack-objects --revs --stdout --quiet --window=0 --no-reuse-delta");
        self.write_pack(git, self.revisions(want, have).await?, file).await
    }

    async fn revisions(&self, want: &[Oid], have: &[Oid]) -> Result<String> {
        let mut input = String::new();
        for oid in want {
            input += &format!("{}\n", checked_oid(oid)?);
        }
        for oid in have {
            // `git gc` may have pruned it since it was sent.
            if self.has(oid).await? {
                input += &format!("^{oid}\n");
            }
        }
        Ok(input)
    }

    async fn write_pack(&self, git: Git, input: String, mut file: &File) -> Result<()> {
        git.input(input.into_bytes())
            .stdout(file.try_clone().with_path(self.root())?)
            .run()
            .await?;
        file.rewind().with_path(self.root())
    }

    /// Adds the objects of a pack that [`Self::pack`] wrote.
    pub async fn unpack(&self, mut pack: File) -> Result<()> {
        let count = object_count(&mut pack).and_then(|count| pack.rewind().map(|()| count));
        let is_small = count.with_path(self.root())? < MAX_LOOSE_OBJECTS;
        let git = self.git(if is_small { "unpack-objects -q" } else { "index-pack --stdin" });
        git.stdin(pack).run().await.map(drop)
    }

    /// Adds the objects of a pack that anyone may have written, if they are within the limits and well
    /// formed, and refer only to objects that are in the pack or here.
    /// It needs room for a copy under `scratch`.
    pub async fn unpack_untrusted(&self, mut pack: File, scratch: &Path) -> Result<()> {
        let measure = move || {
            let measured = measure(&mut BufReader::new(&pack)).and_then(|()| pack.rewind());
            measured
                .map(|()| pack)
                .map_err(|why| GitError::Refused(format!("its pack is refused: {why}")))
        };
        let mut pack = blocking(measure).await?;
        // `unpack-objects` stores some objects before it has checked them all.
        let trial = tempfile::tempdir_in(scratch).with_path(scratch)?;
        let check = self.git("index-pack --strict --stdin").arg(trial.path().join("trial.pack"));
        check.stdin(pack.try_clone().with_path(scratch)?).run().await?;
        pack.rewind().with_path(scratch)?;
        // With `--strict` it stores a tree after all that is in it, so one that is here is whole.
        self.git("unpack-objects -q --strict").stdin(pack).run().await.map(drop)
    }
}

fn object_count(pack: &mut impl Read) -> io::Result<u32> {
    let mut header = [0; 12];
    pack.read_exact(&mut header)?;
    match header {
        [b'P', b'A', b'C', b'K', _, _, _, _, count @ ..] => Ok(u32::from_be_bytes(count)),
        _ => Err(io::Error::other("it is no pack")),
    }
}

/// Git bounds only a pack's compressed size, and a small pack could fill the disk. Blocks.
fn measure(pack: &mut impl BufRead) -> io::Result<()> {
    const TREE: u8 = 2;
    const BLOB: u8 = 3;
    let count = object_count(pack)?;
    if count > MAX_UNTRUSTED_OBJECTS {
        return Err(io::Error::other(format!("it has more than {MAX_UNTRUSTED_OBJECTS} objects")));
    }
    let mut left = MAX_UNTRUSTED_BYTES;
    for _ in 0..count {
        let (kind, size) = object_header(pack)?;
        if !matches!(kind, TREE | BLOB) {
            return Err(io::Error::other("it holds something other than files and folders"));
        }
        let too_large =
            || io::Error::other(format!("it holds more than {} GiB", MAX_UNTRUSTED_BYTES >> 30));
        left = left.checked_sub(size).ok_or_else(too_large)?;
        if io::copy(&mut ZlibDecoder::new(&mut *pack).take(size + 1), &mut io::sink())? != size {
            return Err(io::Error::other("an object is not of the size that it states"));
        }
    }
    Ok(())
}

/// An object's kind, and its size: four bits, and then seven from each further byte.
fn object_header(pack: &mut impl Read) -> io::Result<(u8, u64)> {
    let mut byte = [0];
    pack.read_exact(&mut byte)?;
    let (kind, mut size) = (byte[0] >> 4 & 7, u64::from(byte[0] & 15));
    for shift in (4..60).step_by(7) {
        if byte[0] & 0x80 == 0 {
            return Ok((kind, size));
        }
        pack.read_exact(&mut byte)?;
        size |= u64::from(byte[0] & 0x7f) << shift;
    }
    Err(io::Error::other("an object's size has no end"))
}
