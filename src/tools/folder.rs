//! Where a tool keeps a user's settings and state.

use std::env;
use std::path::PathBuf;

pub struct UserFolder {
    /// The variables that move it, each with the path from its value. The first that is set counts.
    pub variables: &'static [(&'static str, &'static str)],
    /// From the home directory.
    pub default: &'static str,
}

impl UserFolder {
    /// One that no variable moves.
    pub(super) const fn at(default: &'static str) -> Self {
        Self {
            variables: &[],
            default,
        }
    }

    /// By this process's environment, so `None` only where there is no home directory.
    pub fn path(&self) -> Option<PathBuf> {
        for (variable, below) in self.variables {
            if let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) {
                return Some(PathBuf::from(value).join(below).components().collect());
            }
        }
        Some(env::home_dir()?.join(self.default))
    }
}
