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
            words: words.map(|next| (next.name, next.summary)).collect(),
            flags: flags.to_vec(),
        });
    }
    for command in table.commands() {
        let mut words = Vec::new();
        for operand in command.operands {
            let choices = (operand.choices)();
            words.extend(choices.into_iter().map(|word| (word, operand.name)));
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

/// Shell code that reads the words in `typed` into `$name`, `$previous`, and the `$folder` and the
/// `$address` that the command is aimed at. Bash and zsh read it alike.
fn read_words(table: &Table, typed: &str) -> String {
    let group = table.group.name;
    format!(
        r#"    local name='' previous='' folder=. address='' word
    for word in {typed}; do
        case $word in --*=*) previous=${{word%%=*}} word=${{word#*=}} ;; esac
        case $word in '~/'*) word=$HOME/${{word#*/}} ;; esac
        case $previous in
            -C | --directory) folder=$word ;;
            --to | --project) address=$word ;;
            *) case $name:$word in *:-*) ;; :* | {group}:*) name=${{name:+$name }}$word ;; esac ;;
        esac
        previous=$word
    done
"#
    )
}

/// Bash breaks words at `@`, `:` and `=`, so `_tala_join` puts them together again as `$typed`.
///
/// Other people choose the listed words. So they never pass through `compgen -W`, which would
/// expand them, and they are quoted here, because bash leaves a `$` in a file's name as it is.
const BASH_HELPERS: &str = r#"_tala_join() {
    local line=" ${COMP_LINE:0:COMP_POINT}" word last=-1
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ $line != [[:space:]]* ]] || last=$((last + 1))
        line=${line#"${line%%[![:space:]]*}"}
        typed[last]+=${line:0:${#word}}
        line=${line:${#word}}
    done
}
_tala_listed() {
    local kept=${current%"$2"} word
    while IFS= read -r word; do
        printf -v word %q "$word"
        [[ $word != "$current"* ]] || COMPREPLY+=("${word#"$kept"}")
    done < <(tala -qC "$folder" completions "$1=$address" 2>/dev/null)
    [ ${#COMPREPLY[@]} = 0 ] || compopt +o filenames 2>/dev/null
}
"#;

pub fn bash(table: &Table) -> String {
    let mut values = String::new();
    let mut words = String::new();
    for context in contexts(table) {
        let (name, flags) = (context.name, context.flags);
        for flag in flags.iter().filter(|flag| flag.value.is_some()) {
            let spellings = flag.spellings().into_iter();
            let patterns: Vec<String> = spellings.map(|flag| format!("'{name}:{flag}'")).collect();
            let action = match flag.completion {
                Completion::Choices(choices) => format!("offer=(-W '{}')", choices().join(" ")),
                Completion::Folders => "offer=(-d)".into(),
                Completion::Listed(list) => format!(r#"_tala_listed {list} "$2"; return"#),
                Completion::Files | Completion::Nothing => "return".into(),
            };
            values += &format!("        {}) {action} ;;\n", patterns.join(" | "));
        }
        let mut all: Vec<String> = context.words.iter().map(|&(word, _)| word.into()).collect();
        all.extend(flags.iter().flat_map(|flag| flag.spellings()));
        words += &format!("        '{name}:'*) offer=(-W '{}') ;;\n", all.join(" "));
    }
    let read_words = read_words(table, r#""${typed[@]:1:${#typed[@]}-2}""#);
    format!(
        r#"{BASH_HELPERS}_tala() {{
    local typed=() offer
    _tala_join
{read_words}    local current=${{typed[${{#typed[@]}}-1]}}
    case $current in --*=*) previous=${{current%%=*}} current=${{current#*=}} ;; esac
    COMPREPLY=()
    case $name:$previous in
{values}{words}        *) return ;;
    esac
    while IFS= read -r word; do
        COMPREPLY+=("$word")
    done < <(compgen "${{offer[@]}}" -- "$current")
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
                let takes_equals = flag.value.is_some() && spelling.starts_with("--");
                let equals = if takes_equals { "=" } else { "" };
                let help = bare(flag.help);
                cases += &format!("            '*{spelling}{equals}[{help}]{value}' \\\n");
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
    let read_words = read_words(table, r#""${(@)words[2,CURRENT-1]}""#);
    format!(
        r#"#compdef tala
_tala_listed() {{
    compadd -- ${{(f)"$(tala -qC $folder completions "$1=$address" 2>/dev/null)"}}
}}
_tala() {{
{read_words}    case $name in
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
function __tala_listed
    set -l folder .
    set -l address
    set -l previous
    for word in (commandline -opc | string replace -r '^(--[a-z]+)=' '$1\n' | string replace -r '^~/' "$HOME/")
        contains -- "$previous" -C --directory; and set folder $word
        contains -- "$previous" --to --project; and set address $word
        set previous $word
    end
    tala -qC $folder completions "$argv=$address" 2>/dev/null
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
                Completion::Listed(list) => format!(" -x -a '(__tala_listed {list})'"),
                Completion::Nothing if flag.value.is_some() => " -x".into(),
                Completion::Nothing => String::new(),
            };
            let help = bare(flag.help);
            script += &format!("{start}{short} -l {}{value} -d '{help}'\n", flag.long);
        }
    }
    script
}
