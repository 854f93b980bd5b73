//! Completion scripts for bash, zsh and fish.
//!
//! Each script finds the command by the words typed so far, then offers what a [`Context`] lists
//! for it.

use crate::cli::parse::{COMMON, Completion, Flag, GLOBAL, Table};

/// What may come next after `tala NAME`.
struct Context {
    name: &'static str,
    /// Commands or fixed operands, each with its description.
    words: Vec<(&'static str, &'static str)>,
    flags: Vec<&'static Flag>,
}

fn contexts(table: &Table) -> Vec<Context> {
    let mut contexts = Vec::new();
    for (name, flags) in [("", &GLOBAL[..]), (table.group.name, &COMMON[..])] {
        let words = table.words_after(name).into_iter();
        contexts.push(Context {
            name,
            words: words.map(|next| (next.word, next.summary)).collect(),
            flags: flags.to_vec(),
        });
    }
    for command in table.commands {
        let mut words = Vec::new();
        for operand in command.handler.operands() {
            if let Completion::Choices(choices) = operand.completion {
                words.extend(choices().into_iter().map(|word| (word, operand.name)));
            }
        }
        contexts.push(Context {
            name: command.name,
            words,
            flags: command.all_flags(),
        });
    }
    contexts
}

/// A description with nothing in it that any of the shells would interpret.
fn bare(help: &str) -> String {
    let help = help.trim_end_matches('.');
    help.replace(['`', '\'', '[', ']', ':'], "")
}

/// Shell code that sets `$name` from the words in `typed`. Bash and zsh read it alike.
fn find_name(table: &Table, typed: &str) -> String {
    let group = table.group.name;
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

/// Other people choose the listed words, so they never pass through `compgen -W`, which would
/// expand them. Bash breaks an address at `@` and `:`, so the whole word comes from the line.
const BASH_LISTED: &str = r#"_tala_listed() {
    local line=${COMP_LINE:0:COMP_POINT} whole=${COMP_WORDS[COMP_CWORD]} word
    [ -z "$line" ] || whole=${line##* }
    local kept=${whole%"${2-$whole}"}
    while IFS= read -r word; do
        [[ $word != "$whole"* ]] || COMPREPLY+=("${word#"$kept"}")
    done < <(tala -q completions "$1" 2>/dev/null)
}
"#;

pub fn bash(table: &Table) -> String {
    let mut values = String::new();
    let mut words = String::new();
    for Context {
        name,
        words: own,
        flags,
    } in contexts(table)
    {
        for flag in flags.iter().filter(|flag| flag.value.is_some()) {
            let spellings = flag.spellings().into_iter();
            let patterns: Vec<String> = spellings.map(|flag| format!("'{name}:{flag}'")).collect();
            let action = match flag.completion {
                Completion::Choices(choices) => format!("offer=(-W '{}')", choices().join(" ")),
                Completion::Folders => "offer=(-d)".into(),
                Completion::Listed(list) => format!(r#"_tala_listed {list} "${{@:2:1}}"; return"#),
                Completion::Files | Completion::Nothing => "return".into(),
            };
            values += &format!("        {}) {action} ;;\n", patterns.join(" | "));
        }
        let mut all: Vec<String> = own.iter().map(|&(word, _)| word.into()).collect();
        all.extend(flags.iter().flat_map(|flag| flag.spellings()));
        words += &format!("        '{name}:'*) offer=(-W '{}') ;;\n", all.join(" "));
    }
    let find_name = find_name(table, r#""${COMP_WORDS[@]:1:COMP_CWORD-1}""#);
    format!(
        r#"{BASH_LISTED}_tala() {{
    local name='' skip='' word offer previous=${{COMP_WORDS[COMP_CWORD-1]}}
    local line=${{COMP_LINE:0:COMP_POINT}}
    if [[ ${{line##* }} = *[@:]* ]]; then line=${{line% *}}; previous=${{line##* }}; fi
    COMPREPLY=()
{find_name}    case $name:$previous in
{values}{words}        *) return ;;
    esac
    while IFS= read -r word; do
        COMPREPLY+=("$word")
    done < <(compgen "${{offer[@]}}" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -o filenames -F _tala tala
"#
    )
}

pub fn zsh(table: &Table) -> String {
    let mut cases = String::new();
    for context in contexts(table) {
        cases += &format!("        '{}') _arguments -S \\\n", context.name);
        for flag in &context.flags {
            let action = match flag.completion {
                Completion::Choices(choices) => format!("({})", choices().join(" ")),
                Completion::Folders => "_files -/".into(),
                Completion::Files => "_files".into(),
                Completion::Listed(list) => format!("{{_tala_listed {list}}}"),
                Completion::Nothing => " ".into(),
            };
            let value = flag.value.map(|value| format!(":{value}:{action}"));
            let value = value.unwrap_or_default();
            for spelling in flag.spellings() {
                cases += &format!("            '*{spelling}[{}]{value}' \\\n", bare(flag.help));
            }
        }
        let mut words = Vec::new();
        for (word, help) in context.words {
            words.push(format!("{word}\\:\"{}\"", bare(help)));
        }
        if words.is_empty() {
            cases += "            '*:operand:_default' ;;\n";
        } else {
            cases += &format!("            '*:operand:(({}))' ;;\n", words.join(" "));
        }
    }
    let find_name = find_name(table, r#""${(@)words[2,CURRENT-1]}""#);
    format!(
        r#"#compdef tala
_tala_listed() {{
    compadd -- ${{(f)"$(tala -q completions $1 2>/dev/null)"}}
}}
_tala() {{
    local name='' skip='' word
{find_name}    case $name in
{cases}    esac
}}
if [ "$funcstack[1]" = _tala ]; then _tala "$@"; else compdef _tala tala; fi
"#
    )
}

pub fn fish(table: &Table) -> String {
    let group = table.group.name;
    let mut script = format!(
        r#"function __tala_after
    set -l name
    set -l skip
    for word in (commandline -opc)[2..-1]
        if contains -- $word -C --directory
            set skip 1
        else if set -q skip[1]
            set skip
        else if not string match -q -- '-*' $word; and contains -- "$name" '' {group}
            set -a name $word
        end
    end
    test "$name" = "$argv"
end
"#
    );
    for context in contexts(table) {
        let start = format!("complete -c tala -n '__tala_after {}'", context.name);
        for (word, help) in context.words {
            script += &format!("{start} -f -a {word} -d '{}'\n", bare(help));
        }
        for flag in context.flags {
            let short = flag.short.map(|short| format!(" -s {short}"));
            let short = short.unwrap_or_default();
            let value = match flag.completion {
                Completion::Choices(choices) => format!(" -x -a '{}'", choices().join(" ")),
                Completion::Folders => " -x -a '(__fish_complete_directories)'".into(),
                Completion::Files => " -r".into(),
                Completion::Listed(list) => {
                    format!(" -x -a '(tala -q completions {list} 2>/dev/null)'")
                }
                Completion::Nothing if flag.value.is_some() => " -x".into(),
                Completion::Nothing => String::new(),
            };
            let help = bare(flag.help);
            script += &format!("{start}{short} -l {}{value} -d '{help}'\n", flag.long);
        }
    }
    script
}
