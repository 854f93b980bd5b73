//! Finds the files that hold specs: in a project, in the user's folders, and in plugins.

mod bases;
mod locator;
mod paths;
mod plugins;
mod search;
mod settings;
mod walk;

pub use bases::{bases_above, bases_of};
pub use locator::{SIZE_LIMIT, SpecFile, Watch, read_problem};
pub use paths::{display_path, resolve};
pub use search::{Extent, locate};
