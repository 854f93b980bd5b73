//! `tala completions`: scripts for bash, zsh and fish, from the table.
//!
//! Each script finds the command by the words typed so far, then offers what a [`Context`] lists for it.

use crate::cli::Answer;
use crate::cli::output::console::Console;
use crate::cli::parse::args::Args;
use crate::cli::parse::flags::{self, Flag};
use crate::cli::parse::table::{self, COMMANDS, GROUP};
use crate::error::{Error, Result};

type Script = fn(&[Context]) -> String;

const SHELLS: [(&str, Script); 3] = [("bash", bash), ("zsh", zsh), ("fish", fish)];

/// What may come next after `tala NAME`.
struct Context {
    name: &'static str,
    words: Vec<(&'static str, &'static str)>,
    flags: Vec<&'static Flag>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let wanted = args.operand()?;
    let shell = SHELLS.iter().find(|&&(shell, _)| shell == wanted);
    let (_, script) = shell
        .ok_or_else(|| Error::usage(format!("completions: `{wanted}` is not bash, zsh or fish")))?;
    let mut contexts = vec![
        Context {
            name: "",
            words: table::choices(""),
            flags: flags::GLOBAL.into(),
        },
        Context {
            name: GROUP.0,
            words: table::choices(GROUP.0),
            flags: flags::COMMON.into(),
        },
    ];
    contexts.extend(COMMANDS.iter().map(|command| {
        let shells = SHELLS
            .iter()
            .filter(|_| command.operands == "SHELL")
            .map(|&(shell, _)| (shell, "shell"));
        Context {
            name: command.name,
            words: shells.collect(),
            flags: command.all_flags(),
        }
    }));
    console.text(&script(&contexts))?;
    Ok(Answer::Yes)
}

/// A description with nothing in it that any of the shells would interpret.
fn bare(help: &str) -> String {
    help.trim_end_matches('.')
        .replace(['`', '\'', '[', ']', ':'], "")
}

/// Sets `$name` from the words in `$typed`. Bash and zsh read it alike.
fn find_name(typed: &str) -> String {
    let group = GROUP.0;
    format!(
        r#"    for word in {typed}; do
        case $name:$word in
            *:-C | *:--directory) skip=1 ;;
            *:-*) ;;
            :* | {group}:*) [ -n "$skip" ] || name=${{name:+$name }}$word; skip= ;;
        esac
    done
"#
    )
}

fn bash(contexts: &[Context]) -> String {
    let (mut values, mut words) = (String::new(), String::new());
    for context in contexts {
        for flag in context.flags.iter().filter(|flag| flag.value.is_some()) {
            let patterns: Vec<String> = flag
                .spellings()
                .map(|spelling| format!("'{}:{spelling}'", context.name))
                .collect();
            let offer = match flag.choices {
                Some(choices) => format!("offer=(-W '{}')", choices().join(" ")),
                None if flag.value == Some("DIR") => "offer=(-d)".into(),
                None => "return".into(),
            };
            values += &format!("        {}) {offer} ;;\n", patterns.join(" | "));
        }
        let spellings = context.flags.iter().flat_map(|flag| flag.spellings());
        let all: Vec<String> = context
            .words
            .iter()
            .map(|&(word, _)| word.into())
            .chain(spellings)
            .collect();
        words += &format!(
            "        '{}:'*) offer=(-W '{}') ;;\n",
            context.name,
            all.join(" ")
        );
    }
    let find_name = find_name(r#""${COMP_WORDS[@]:1:COMP_CWORD-1}""#);
    format!(
        r#"_tala() {{
    local name='' skip='' word offer
    COMPREPLY=()
{find_name}    case $name:${{COMP_WORDS[COMP_CWORD-1]}} in
{values}{words}        *) return ;;
    esac
    while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen "${{offer[@]}}" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -o filenames -F _tala tala
"#
    )
}

fn zsh(contexts: &[Context]) -> String {
    let mut cases = String::new();
    for context in contexts {
        cases += &format!("        '{}') _arguments -S \\\n", context.name);
        for flag in &context.flags {
            let value = match (flag.value, flag.choices) {
                (Some(value), Some(choices)) => format!(":{value}:({})", choices().join(" ")),
                (Some("DIR"), _) => ":DIR:_files -/".into(),
                (Some(value), _) => format!(":{value}: "),
                (None, _) => String::new(),
            };
            cases.extend(flag.spellings().map(|spelling| {
                format!("            '*{spelling}[{}]{value}' \\\n", bare(flag.help))
            }));
        }
        let words: Vec<String> = context
            .words
            .iter()
            .map(|(word, help)| format!("{word}\\:\"{}\"", bare(help)))
            .collect();
        let action = if words.is_empty() {
            "_default".into()
        } else {
            format!("(({}))", words.join(" "))
        };
        cases += &format!("            '*:operand:{action}' ;;\n");
    }
    let find_name = find_name(r#""${(@)words[2,CURRENT-1]}""#);
    format!(
        r#"#compdef tala
_tala() {{
    local name='' skip='' word
{find_name}    case $name in
{cases}    esac
}}
if [ "$funcstack[1]" = _tala ]; then _tala "$@"; else compdef _tala tala; fi
"#
    )
}

fn fish(contexts: &[Context]) -> String {
    let mut script = format!(
        r#"function __tala_after
    set -l name
    set -l skip
    for word in (commandline -opc)[2..-1]
        if contains -- $word -C --directory
            set skip 1
        else if set -q skip[1]
            set skip
        else if not string match -q -- '-*' $word; and contains -- "$name" '' {}
            set -a name $word
        end
    end
    test "$name" = "$argv"
end
"#,
        GROUP.0
    );
    for context in contexts {
        let start = format!("complete -c tala -n '__tala_after {}'", context.name);
        script.extend(
            context
                .words
                .iter()
                .map(|(word, help)| format!("{start} -f -a {word} -d '{}'\n", bare(help))),
        );
        for flag in &context.flags {
            let short = flag
                .short
                .map_or_else(String::new, |short| format!(" -s {short}"));
            let value = match (flag.value, flag.choices) {
                (_, Some(choices)) => format!(" -x -a '{}'", choices().join(" ")),
                (Some("DIR"), _) => " -x -a '(__fish_complete_directories)'".into(),
                (Some(_), _) => " -x".into(),
                (None, _) => String::new(),
            };
            script += &format!(
                "{start}{short} -l {}{value} -d '{}'\n",
                flag.long,
                bare(flag.help)
            );
        }
    }
    script
}
