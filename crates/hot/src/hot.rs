//! A value that follows a mounted folder.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use arc_swap::ArcSwap;

use crate::{
    Error,
    files::{self, FileError, Files},
};

/// The variable that switches re-reading on, unless [`Options::variable`] names another.
pub const VARIABLE: &str = "CREDENTIAL_HOT_RELOAD";

/// How to follow a folder.
#[derive(Clone, Debug)]
pub struct Options {
    reload: bool,
    interval: Duration,
    root: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self { reload: false, interval: Duration::from_millis(250), root: PathBuf::new() }.variable(VARIABLE)
    }
}

impl Options {
    /// Re-reads only if this variable is `true`. Give it the name that the policy's `announceEnv` has.
    #[must_use]
    pub fn variable(self, name: &str) -> Self {
        self.reload(std::env::var_os(name).is_some_and(|value| value == "true"))
    }

    /// Re-reads or not, whatever the environment says.
    #[must_use]
    pub fn reload(self, reload: bool) -> Self {
        Self { reload, ..self }
    }

    /// How often to look for a new version. The default is 250 ms, and a look costs one `readlink`.
    #[must_use]
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Finds the mount under this folder instead of `/`, for running outside a container.
    #[must_use]
    pub fn root(self, root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), ..self }
    }

    /// [`Hot::open`], with these options.
    pub fn open<T: Send + Sync + 'static>(
        &self,
        mount: impl AsRef<Path>,
        parse: impl Fn(&Files) -> Result<T, Error> + Send + 'static,
    ) -> Result<Hot<T>, Error> {
        let mount = std::path::absolute(mount)?;
        let is_rooted = !self.root.as_os_str().is_empty();
        let folder = if is_rooted { self.root.join(mount.strip_prefix("/")?) } else { mount.clone() };
        let (files, version) = Files::read(&folder).map_err(|error| cannot_load(&folder, &error.into()))?;
        let value = parse(&files)
            .map_err(|error| if error.is::<FileError>() { cannot_load(&folder, &error).into() } else { error })?;
        let loaded = Arc::new(Loaded { mount, files: ArcSwap::from_pointee(files) });
        let hot = Hot { value: Arc::new(ArcSwap::from_pointee(value)), loaded };
        if self.reload {
            let (value, loaded) = (Arc::downgrade(&hot.value), hot.loaded.clone());
            let (follower, interval) = (Follower { folder, version, value, loaded, problem: None }, self.interval);
            thread::Builder::new().name("pawl-hot".into()).spawn(move || follower.run(interval, parse))?;
        }
        Ok(hot)
    }
}

/// The last good value made from a mounted folder. Clones share it, and re-reading ends when the last is dropped.
pub struct Hot<T> {
    value: Arc<ArcSwap<T>>,
    pub(crate) loaded: Arc<Loaded>,
}

/// The files that the present value was made from.
pub(crate) struct Loaded {
    pub(crate) mount: PathBuf,
    pub(crate) files: ArcSwap<Files>,
}

impl<T> Clone for Hot<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), loaded: self.loaded.clone() }
    }
}

impl<T: Send + Sync + 'static> Hot<T> {
    /// Reads the folder at `mount`, the volume's `mountPath`, and makes a value of its files with `parse`.
    ///
    /// It fails if this first read or parse does. After a later failure the last good value stays, and Pawl is told
    /// that the new files are not loaded.
    pub fn open(
        mount: impl AsRef<Path>,
        parse: impl Fn(&Files) -> Result<T, Error> + Send + 'static,
    ) -> Result<Self, Error> {
        Options::default().open(mount, parse)
    }

    /// The present value. It takes no lock and makes no system call, so call it for each request.
    pub fn get(&self) -> Arc<T> {
        self.value.load_full()
    }
}

/// A parser's own message may quote the credential, so only this library's messages are passed on.
fn cannot_load(folder: &Path, error: &Error) -> String {
    let is_ours = error.is::<FileError>() || error.is::<std::io::Error>();
    let cause = if is_ours { error.to_string() } else { "the parse function refused its files".into() };
    format!("cannot load {}: {cause}", folder.display())
}

struct Follower<T> {
    folder: PathBuf,
    version: Option<PathBuf>,
    value: Weak<ArcSwap<T>>,
    loaded: Arc<Loaded>,
    /// The last problem logged, while it lasts.
    problem: Option<String>,
}

impl<T> Follower<T> {
    fn run(mut self, interval: Duration, parse: impl Fn(&Files) -> Result<T, Error>) {
        loop {
            thread::sleep(interval);
            let Some(value) = self.value.upgrade() else { return };
            let problem = self.refresh(&value, &parse).err().map(|error| cannot_load(&self.folder, &error));
            if let Some(problem) = problem.as_ref().filter(|_| problem != self.problem) {
                log::warn!("{problem}; keeping the last good version");
            }
            self.problem = problem;
        }
    }

    fn refresh(&mut self, value: &ArcSwap<T>, parse: &impl Fn(&Files) -> Result<T, Error>) -> Result<(), Error> {
        if self.version.is_some() && files::version(&self.folder) == self.version {
            return Ok(());
        }
        let (files, version) = Files::read(&self.folder)?;
        if files != **self.loaded.files.load() {
            let parsed = parse(&files).map_err(|error| if error.is::<FileError>() { error } else { "".into() })?;
            // The value first, so that nothing is confirmed before it is in use.
            value.store(parsed.into());
            self.loaded.files.store(files.into());
            log::info!("loaded a new version of {}", self.folder.display());
        }
        self.version = version;
        Ok(())
    }
}
