//! The man pages agree with the table of commands. `make man` runs this with `REWRITE_MANUAL` set, to make them.

use std::path::Path;
use std::{env, fs};

use tala::cli::manual;

#[test]
fn the_pages_have_not_drifted_from_the_table() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("man");
    for (command, page) in manual::pages() {
        let path = folder.join(format!("{page}.1"));
        let committed = fs::read_to_string(&path).unwrap();
        let fresh = manual::refresh(page, &committed);
        assert!(
            fresh.contains(&format!("\n.Cm {command}\n")),
            "{page}.1 has no synopsis of {command}"
        );
        assert!(
            fresh.contains(".\\\" generated: options\n"),
            "{page}.1 has no generated options"
        );
        if env::var_os("REWRITE_MANUAL").is_some() {
            fs::write(&path, fresh).unwrap();
        } else {
            assert!(
                fresh == committed,
                "{page}.1 differs from the table of commands; run `make man`"
            );
        }
    }
}
