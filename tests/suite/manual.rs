//! The man pages agree with the table of commands, and lose no word when they are rendered.
//! `make man` runs this with `REWRITE_MANUAL` set, to regenerate them.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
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
        let mut lists = fresh
            .lines()
            .filter_map(|it| it.strip_prefix(".\\\" generated: options"));
        assert!(
            lists.any(|names| names.is_empty() || names.split(' ').any(|it| it == command)),
            "{page}.1 has no generated options for {command}"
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

#[test]
fn the_first_page_begins_with_the_everyday_commands() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("man/tala.1");
    let page = fs::read_to_string(page).unwrap();
    let outline: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix(".Ss ").or(line.strip_prefix(".It Cm ")))
        .collect();
    let outline = outline.join(" ");
    assert!(
        outline.starts_with("Everyday ps discover find send history connect Messages wait "),
        "{outline}"
    );
    assert!(outline.contains(" status Plumbing hook daemon completions Options "));
}

/// The page as plain text, or `None` if mandoc is not installed.
fn render(page: &Path) -> Option<String> {
    let output = match Command::new("mandoc")
        .args(["-T", "ascii"])
        .arg(page)
        .output()
    {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        result => result.unwrap(),
    };
    assert!(output.status.success(), "{output:?}");
    let mut text = String::new();
    for c in String::from_utf8(output.stdout).unwrap().chars() {
        // Bold and underlined letters are struck over, with a backspace.
        if c == '\x08' {
            text.pop();
        } else {
            text.push(c);
        }
    }
    Some(text)
}

/// In the arguments of a macro, mdoc takes a word such as `No` for another macro, and drops it.
#[test]
fn literal_text_is_rendered_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("man");
    let Some(discover) = render(&folder.join("tala-discover.1")) else {
        eprintln!("skipped: mandoc is not installed");
        return;
    };
    assert!(discover.contains("No other tala projects discovered in parent directories.\n"));

    for entry in fs::read_dir(folder).unwrap() {
        let page = entry.unwrap().path();
        let rendered: String = render(&page).unwrap().split_whitespace().collect();
        for line in fs::read_to_string(&page).unwrap().lines() {
            let Some((".Dl" | ".Ql" | ".Nd", literal)) = line.split_once(' ') else {
                continue;
            };
            // Punctuation at the end of the line is set outside the literal text.
            let literal = literal.trim_end_matches([' ', '.', ',', ';', ':', ')']);
            let literal = literal.replace(r"\&", "").replace(r"\e", r"\");
            let wanted: String = literal.split_whitespace().collect();
            assert!(rendered.contains(&wanted), "{}: {line}", page.display());
        }
    }
}
