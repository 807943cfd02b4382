//! What the forges' contract tests need: a real Gitea, and GitHub's description of its API.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::tools::Conda;
use crate::workspace::{command, stdout};

const GITEA: Conda<'_> = Conda { pins: &["gitea=1.25.5"], programs: &["gitea"], options: &[] };
const OPENAPI_VERSION: &str = "24.0.0";
const START_TIMEOUT: Duration = Duration::from_secs(180);

const SETTINGS: &str = "\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
";

/// A new server on loopback, which ends when this is dropped.
pub(crate) struct Gitea {
    server: Child,
    /// Its address, the token of its administrator, and that of the plain user `ralph`.
    pub access: String,
}

impl Gitea {
    pub(crate) fn start(dir: &Path) -> Result<Self> {
        let (bin, home) = (GITEA.install(&dir.join("program"))?, dir.join("server"));
        if home.exists() {
            fs::remove_dir_all(&home)?;
        }
        fs::create_dir_all(&home)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let user = stdout(command("id").arg("-un"))?.trim().to_owned();
        // Gitea refuses to run as root. In a user namespace it is nobody, and can still reach `dir`.
        let (user, prefix): (_, &[&str]) = match user.as_str() {
            "root" => ("nobody", &["unshare", "--map-user=65534", "--map-group=65534"]),
            user => (user, &[]),
        };
        let settings =
            SETTINGS.replace("{user}", user).replace("{port}", &address.port().to_string());
        fs::write(home.join("app.ini"), settings)?;
        let gitea = |args: &str| {
            let mut gitea = Command::new("env");
            gitea.env_clear().env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
            gitea.env("HOME", &home).env("USER", user).current_dir(&home).stdin(Stdio::null());
            gitea.args(prefix).arg("gitea").arg("--work-path").arg(&home);
            gitea.arg("--config").arg(home.join("app.ini")).args(args.split(' '));
            gitea
        };
        stdout(&mut gitea("migrate"))?;
        let mut access = address.to_string();
        for (name, role) in [("admin", " --admin"), ("ralph", "")] {
            let options = format!(
                "--email {name}@example.com --random-password --must-change-password=false"
            );
            stdout(&mut gitea(&format!("admin user create --username {name} {options}{role}")))?;
            let token = stdout(&mut gitea(&format!(
                "admin user generate-access-token --username {name} --scopes all --raw"
            )))?;
            access += &format!(" {}", token.lines().last().context("Gitea gave no token")?);
        }
        let (log, start) = (home.join("output"), Instant::now());
        let output = File::create(&log)?;
        let server = gitea("web").stdout(output.try_clone()?).stderr(output).spawn()?;
        let mut gitea = Self { server, access };
        while TcpStream::connect(address).is_err() {
            if gitea.server.try_wait()?.is_some() || start.elapsed() > START_TIMEOUT {
                bail!("Gitea did not start; see {}", log.display());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(gitea)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

/// Makes `dir` hold GitHub's description, and returns its path.
pub(crate) fn openapi(dir: &Path) -> Result<PathBuf> {
    let (dir, name) = (dir.join(OPENAPI_VERSION), "package/generated/api.github.com.json");
    let description = dir.join("github.json");
    if !description.is_file() {
        fs::create_dir_all(&dir)?;
        // The whole package would take 400 MB.
        let package = format!("@octokit/openapi@{OPENAPI_VERSION}");
        let archive =
            stdout(command("npm").current_dir(&dir).args(["pack", "--silent", &package]))?;
        ensure!(!archive.trim().is_empty(), "npm did not fetch {package}");
        stdout(command("tar").current_dir(&dir).args(["-xzf", archive.trim(), name]))?;
        fs::remove_file(dir.join(archive.trim()))?;
        fs::rename(dir.join(name), &description)?;
    }
    Ok(description)
}
