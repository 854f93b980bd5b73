//! JSON files that tala keeps, each with a format version at its top level.

use std::path::{Path, PathBuf};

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

    /// Reads each `.json` file in `folder` whose name begins with `prefix`, and passes over those
    /// that cannot be read.
    fn load_all(folder: &Path, prefix: &str) -> Vec<(PathBuf, Self)> {
        let mut all = Vec::new();
        for path in files::children(folder) {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            if name.starts_with(prefix.as_bytes())
                && name.ends_with(b".json")
                && let Ok(Some(content)) = Self::load(&path)
            {
                all.push((path, content));
            }
        }
        all
    }

    /// Replaces the file at `path`, and returns once it is on the disk. The caller must be its only
    /// writer.
    fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, &self.encode(path)?, 0o600).map(drop)
    }

    /// Replaces the file at `path`, for content that a power cut may take with it.
    fn save_unsynced(&self, path: &Path) -> Result<()> {
        files::replace_unsynced(path, &self.encode(path)?)
    }

    /// The content of the file. `path` is for errors.
    fn encode(&self, path: &Path) -> Result<Vec<u8>> {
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
        Ok(bytes)
    }
}
