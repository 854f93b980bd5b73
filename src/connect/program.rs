//! The path by which the tools run tala.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::error::{Error, Result};
use crate::os::{files, program};
use crate::shell::quote;

pub struct Program {
    /// The real path of the running program.
    real: PathBuf,
    /// A shim or a link to it, if there is one, because that is likelier to outlast an upgrade.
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
            program::real_path().map_err(|error| Error::io("finding tala's own path", &error))?;
        // A version manager keeps `shims/tala` beside its versions, as in `installs/tala/1.2/bin`.
        let names = ["installs", "versions", "tools"];
        let holds_versions = |it: &&Path| names.iter().any(|name| it.ends_with(name));
        let folders = real.ancestors().filter(holds_versions);
        let mut shims = folders.map(|it| it.with_file_name("shims/tala"));
        let is_usable = |shim: &PathBuf| {
            files::owner(shim) == files::owner(&real)
                && shim.metadata().is_ok_and(|it| it.mode() & 0o111 != 0)
        };
        let link = on_path("tala").filter(|link| link.canonicalize().is_ok_and(|it| it == real));
        let path = shims.find(is_usable).or(link);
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

    /// Whether `word` is one word of the shell, and the path of a tala however that is spelled.
    pub fn is_named_by(&self, word: &str) -> bool {
        let name = word.trim_end_matches(['"', '\'', ')', '}']);
        let name = name.rsplit(['/', ' ', '"', '\'']).next().unwrap_or(name);
        word == self.for_shell()
            || (is_one_word(word) && (name == "tala" || word == quote(&self.path)))
    }
}

fn is_one_word(text: &str) -> bool {
    let mut closer = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (closer, c) {
            (Some(end), _) if c == end => closer = None,
            (Some(_), _) => {}
            (None, '\\') => _ = chars.next(),
            (None, '"' | '\'') => closer = Some(c),
            (None, '(') => closer = Some(')'),
            (None, ' ' | '\t' | '\n' | ';' | '|' | '&') => return false,
            (None, _) => {}
        }
    }
    true
}

/// `command`, with one spelling for the home directory.
pub fn normalized(command: &str) -> String {
    let unquoted = command.replace('"', "");
    unquoted.replace("${HOME}", "$HOME").replace("~/", "$HOME/")
}
