//! Why an address means nothing, or too much, and what would do instead.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::places::Range;
use super::resolve::{is_path, split_agent, splits};
use super::{AddressBook, Recipient, with_agent};
use crate::error::{Code, Error, Result};
use crate::text;

impl AddressBook {
    pub(super) fn ambiguous(&self, address: &OsStr, candidates: &[Recipient]) -> Error {
        let mut paths = Vec::new();
        let mut addresses = Vec::new();
        for Recipient { project, agent } in candidates {
            let agent = agent.as_deref();
            paths.push(with_agent(agent, project.root.display()));
            addresses.push(self.address(project, agent));
        }
        addresses.retain(|short| **short != *address && !paths.contains(short));
        let (address, all) = (address.display(), paths.join(", "));
        let mut why = format!("{address}: ambiguous; give one of these paths: {all}");
        if !addresses.is_empty() {
            why += &format!("; or in short: {}", addresses.join(", "));
        }
        Error::new(Code::Ambiguous, why)
    }

    pub(super) fn not_found(&self, address: &OsStr) -> Result<Error> {
        let (_, place) = split_agent(address);
        let checkouts = self.checkouts_before_colon(place)?;
        let names = self.places(Range::Machine)?.names();
        let near = text::nearest(&place.to_string_lossy(), names);
        let why = if place.as_bytes().ends_with(b":*") {
            "stands for several checkouts, and only `tala send` and `tala ps` take that".into()
        } else if !checkouts.is_empty() {
            let known = checkouts.join(", ");
            format!("no worktree with that folder or branch; there is {known}")
        } else if is_path(place) {
            "no tala project at this path".into()
        } else if near.is_empty() {
            "no project of that name nearby; `tala discover --all` lists them".into()
        } else {
            "no project of that name nearby".to_owned() + &text::did_you_mean(&near)
        };
        let why = format!("{}: {why}", address.display());
        Ok(Error::new(Code::NoProject, why))
    }

    /// For `api:nope`, the address of each checkout of `api`.
    fn checkouts_before_colon(&self, place: &OsStr) -> Result<Vec<String>> {
        for (name, _) in splits(place, b':') {
            let (places, families) = self.families_named(name)?;
            if let Some(family) = families.first() {
                let checkouts = places.checkouts_of(family[0]);
                return Ok(checkouts
                    .map(|it| self.address(&it.project, None))
                    .collect());
            }
        }
        Ok(Vec::new())
    }
}
