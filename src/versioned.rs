//! JSON files in `.tala/state`, each with a format version at its top level.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Code, Error, Result};
use crate::os::files;

/// A type that is kept in a file of its own.
pub trait VersionedFile: Serialize + DeserializeOwned {
    /// The format that this release writes, and the latest that it reads.
    const VERSION: u64;
    /// The most bytes that the file may hold.
    const LIMIT: usize;

    /// Reads the file at `path`, if there is one.
    fn load(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let bytes = match files::read(path, Self::LIMIT) {
            Err(error) if files::is_absent(&error) => return Ok(None),
            other => other.at(path)?,
        };
        let corrupt = |error| Error::at(Code::Corrupt, path, format!("corrupt: {error}"));
        let Head { version } = serde_json::from_slice(&bytes).map_err(corrupt)?;
        if version > Self::VERSION {
            return Err(Error::newer_format(path, version, Self::VERSION));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(corrupt)
    }

    /// Replaces the file at `path`. The caller must be its only writer.
    fn save(&self, path: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u64,
            #[serde(flatten)]
            content: &'a T,
        }
        let versioned = Versioned {
            version: Self::VERSION,
            content: self,
        };
        let mut bytes =
            serde_json::to_vec(&versioned).map_err(|error| Error::at(Code::Io, path, error))?;
        bytes.push(b'\n');
        if bytes.len() > Self::LIMIT {
            let why = format!(
                "would be larger than the limit of {}",
                files::size(Self::LIMIT)
            );
            return Err(Error::at(Code::TooLarge, path, why));
        }
        files::replace(path, &bytes, 0o600).map(drop)
    }
}
