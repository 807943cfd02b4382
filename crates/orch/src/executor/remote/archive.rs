//! Files that git does not carry, as a tar archive.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::files::at;

/// Adds each file or directory under the name beside it, without the paths in `left_out`. Returns
/// the archive, ready to be read. Blocks.
pub(super) fn write(
    file: File,
    entries: &[(PathBuf, PathBuf)],
    left_out: &[PathBuf],
) -> io::Result<File> {
    let mut archive = tar::Builder::new(BufWriter::new(file));
    for (source, name) in entries {
        let root = source.ancestors().nth(name.iter().count()).unwrap_or(source);
        let walk = WalkDir::new(source).into_iter();
        for entry in walk.filter_entry(|entry| !left_out.iter().any(|it| it == entry.path())) {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type());
            if kind.is_file() || kind.is_dir() || kind.is_symlink() {
                // A link that is named stands for what it leads to, as in a local copy.
                archive.follow_symlinks(entry.depth() == 0);
                let inner = path.strip_prefix(source).map_err(io::Error::other)?;
                let name: PathBuf = name.iter().chain(inner).collect();
                let is_inner_link = kind.is_symlink() && entry.depth() > 0;
                let target = if is_inner_link { relative_link(path, root, &name) } else { None };
                match target {
                    Some(target) => {
                        let mut header = tar::Header::new_gnu();
                        header.set_metadata(&entry.metadata()?);
                        archive.append_link(&mut header, name, target)
                    }
                    None => archive.append_path_with_name(path, name),
                }
                .map_err(at(path))?;
            }
        }
    }
    let mut file = archive.into_inner()?.into_inner()?;
    file.rewind()?;
    Ok(file)
}

/// If `link` leads to something under `root` by its full path, the way there from `name`.
fn relative_link(link: &Path, root: &Path, name: &Path) -> Option<PathBuf> {
    let (target, up) = (link.read_link().ok()?, name.iter().skip(1).map(|_| Path::new("..")));
    Some(up.chain([Path::new("."), target.strip_prefix(root).ok()?]).collect())
}
