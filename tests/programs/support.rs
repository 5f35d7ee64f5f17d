//! Building the programs once, and running them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use escargot::format::Message;
use tempfile::TempDir;

static PROGRAMS: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    #[cfg(unix)]
    let_programs_take_signals();
    let mut build = escargot::CargoBuild::new().examples();
    // Cargo sets these for tests alone, and build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            build = build.env_remove(name);
        }
    }
    let mut programs = HashMap::new();
    for message in build.exec().unwrap() {
        if let Message::CompilerArtifact(artifact) = message.unwrap().decode().unwrap()
            && let Some(path) = artifact.executable
        {
            programs.insert(artifact.target.name.into_owned(), path.into_owned());
        }
    }
    programs
});

/// A background job ignores SIGINT, and `nohup` SIGHUP, and so do their children. A signal that has a
/// handler here has its usual effect in a child.
#[cfg(unix)]
fn let_programs_take_signals() {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGHUP] {
        let always = std::sync::Arc::new(true.into());
        signal_hook::flag::register_conditional_default(signal, always).unwrap();
    }
}

pub fn program(name: &str) -> &'static PathBuf {
    &PROGRAMS[name]
}

/// A file among the public test files.
pub fn public(path: &str) -> String {
    let folder = std::env::var("LINEFOLD_PUBLIC")
        .expect("LINEFOLD_PUBLIC names the folder of public test files");
    format!("{folder}/{path}")
}

/// Each item on a line.
pub fn lines(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Polls until `condition` holds, and fails the test if that takes two minutes.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// An empty folder to run programs in.
pub struct Folder(pub TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, contents) in files {
            std::fs::write(folder.path(name), contents).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, name: &str, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(program(name));
        command.args(args).current_dir(&self.0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, name: &str, args: &[impl AsRef<OsStr>]) -> Ran {
        self.pipe(name, args, b"")
    }

    /// Runs a program whose writes fail once a file has a few kilobytes, as on a full disk.
    #[cfg(unix)]
    pub fn run_with_little_room(&self, name: &str, args: &[&str]) -> Ran {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"trap '' XFSZ; ulimit -f 4; exec "$0" "$@""#]).arg(program(name));
        shell.args(args).current_dir(&self.0).output().unwrap().into()
    }

    pub fn pipe(&self, name: &str, args: &[impl AsRef<OsStr>], stdin: &[u8]) -> Ran {
        let mut child = self.command(name, args).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A program that fails early leaves the rest unread.
            scope.spawn(move || pipe.write_all(stdin).is_ok());
            child.wait_with_output().unwrap().into()
        })
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let stderr = String::from_utf8(output.stderr).unwrap();
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }
}

impl Ran {
    /// The output of a run that succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    /// The one line of a run that failed on its input, and printed no result.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!(
            (self.code, &self.stdout[..], self.stderr.lines().count()),
            (Some(1), &b""[..], 1),
            "{self:?}"
        );
        self.stderr.trim_end().to_owned()
    }

    /// The message of a run that was refused for its command line.
    #[track_caller]
    pub fn usage(self) -> String {
        assert_eq!((self.code, &self.stdout[..]), (Some(2), &b""[..]), "{self:?}");
        self.stderr
    }
}
