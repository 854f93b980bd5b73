//! The path by which the tools run tala.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::program;
use crate::project::is_worked_in;
use crate::shell::{needs_no_quotes, quote};

/// It is never a version manager's shim. That chooses its program by a file in the working
/// directory, which an agent can write, and hooks run outside any sandbox.
pub struct Program {
    path: PathBuf,
}

impl Program {
    pub fn find() -> Result<Self> {
        let path = program::full_path();
        let path = path.map_err(|error| Error::io("finding tala's own path", &error))?;
        Ok(Self { path })
    }

    pub fn file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into()
    }

    /// Its path as a hook will see it, once the shell has filled in `$HOME`.
    pub fn for_grant(&self) -> String {
        let spelled = match (env::home_dir(), self.below_home()) {
            (Some(home), Some(rest)) => home.iter().chain(rest.iter().skip(1)).collect(),
            _ => self.path.clone(),
        };
        quote(spelled)
    }

    /// Fails if hooks must not name this path, or with `allow`, if a grant cannot.
    pub fn require_fit(&self, allow: bool) -> Result<()> {
        let real = self.path.canonicalize().at(&self.path)?;
        for path in [&self.path, &real] {
            if path.parent().is_some_and(is_worked_in) {
                let why = "it is in a project, where an agent could replace it, and hooks run \
                    outside the sandbox; install tala elsewhere, and connect with that one";
                return Err(Error::at(Code::Config, path, why));
            }
        }
        // Claude and codex let no command out of their sandboxes whose program is in quotes.
        if allow && !needs_no_quotes(&self.for_grant()) {
            let why = "a grant cannot name a path that needs quotes; link tala into a folder such \
                as /usr/local/bin and connect by that link, or end the grant with `--undo`";
            return Err(Error::at(Code::Config, &self.path, why));
        }
        Ok(())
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
