//! The path by which the tools run tala.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::client;
use crate::error::{Error, Result};
use crate::mail::quote;

pub struct Program {
    /// This very file.
    real: PathBuf,
    /// What leads there, and is likeliest to outlast an upgrade.
    path: PathBuf,
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut programs = env::split_paths(&path).map(|folder| folder.join(name));
    programs.find(|program| program.is_absolute() && program.is_file())
}

impl Program {
    pub fn find() -> Result<Self> {
        let real =
            client::own_program().map_err(|error| Error::io("finding tala's own path", &error))?;
        // A version manager keeps `shims/tala` beside its versions, as in `installs/tala/1.2/bin`.
        let mut shims = real.ancestors().map(|folder| folder.join("shims/tala"));
        let link = on_path("tala").filter(|link| link.canonicalize().is_ok_and(|it| it == real));
        let path = shims.find(|shim| shim.is_file()).or(link);
        let path = path.unwrap_or_else(|| real.clone());
        Ok(Self { real, path })
    }

    /// Whether it is what `tala` means in a shell.
    pub fn is_on_path(&self) -> bool {
        on_path("tala").is_some_and(|found| {
            found == self.path || found.canonicalize().is_ok_and(|it| it == self.real)
        })
    }

    /// Its path from the home directory, with a `/` in front. People take their settings to
    /// machines where that directory is another.
    fn below_home(&self) -> Option<PathBuf> {
        let home = env::home_dir().filter(|home| home.parent().is_some())?;
        let below = |home: &Path| Some(Path::new("/").join(self.path.strip_prefix(home).ok()?));
        below(&home).or_else(|| below(&home.canonicalize().ok()?))
    }

    pub fn for_shell(&self) -> String {
        match self.below_home().map(quote) {
            Some(rest) if rest.starts_with('/') => format!("\"$HOME{rest}\""),
            Some(quoted) => format!("\"$HOME\"{quoted}"),
            None => quote(&self.path),
        }
    }

    pub fn for_javascript(&self) -> String {
        match self.below_home() {
            Some(rest) => format!("process.env.HOME + {}", json!(rest.to_string_lossy())),
            None => json!(self.path.to_string_lossy()).to_string(),
        }
    }

    /// Whether the shell `words` end with the path of a tala, however that is spelled.
    pub fn ends(&self, words: &str) -> bool {
        let name = words.rsplit(['/', ' ']).next().unwrap_or(words);
        let name = name.trim_matches(['"', '\'']);
        name == "tala" || self.path.file_name().is_some_and(|own| own == name)
    }
}

/// `command`, with one spelling for the home directory.
pub fn normalized(command: &str) -> String {
    let unquoted = command.replace('"', "");
    unquoted.replace("${HOME}", "$HOME").replace("~/", "$HOME/")
}
