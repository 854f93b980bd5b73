#!/bin/sh
# Usage: demo.sh TALA. Shows tala in a scratch home with real daemons, and leaves nothing behind.
# Scripts stand in for the coding tools, and call tala's hooks as those do.
set -eu

if [ "$1" != --in-scratch ]; then
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/tala.XXXXXX")
    scratch=$(cd "$scratch" && pwd -P)
    # The projects are three levels down, so that discover sees nothing but them.
    exec env -i TERM="${TERM:-dumb}" HOME="$scratch/me" PATH="$(cd "$(dirname "$1")" && pwd):$PATH" \
        sh "$0" --in-scratch "$scratch"
fi
scratch=$2
agents=

finish() {
    # A subshell that has only just begun may still have our traps, and lose any other signal.
    for pid in $agents; do kill -s KILL "$pid" 2>/dev/null || :; done
    wait 2>/dev/null
    tala stop --all >/dev/null 2>&1 || :
    cd / && rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 1' HUP INT PIPE TERM

say() { printf '\n# %s\n' "$*"; }

show() {
    printf '%s$ %s\n' "${PWD##*/}" "$1"
    eval "$1"
}

# Usage: spec FILE NAME DESCRIPTION [YAML]
spec() {
    mkdir -p "${1%/*}"
    printf -- '---\nname: %s\ndescription: %s\n%s\n---\nDo it well.\n' "$2" "$3" "${4-}" >"$1"
}

# Usage: start FOLDER TOOL STORY [FLAG...]. Starts a stand-in, and waits until it has begun.
start() {
    folder=$1 tool=$2 story=$3
    shift 3
    (cd "$folder" && STORY=$story exec sh ~/bin/"$tool" "$@") >/dev/null &
    agents="$agents $!"
    read -r _ <&3
}

mkdir -p ~/bin ~/src/api ~/src/web
mkfifo ~/begun ~/never ~/prompt ~/printed ~/task ~/limit
# It stays open for writing too, or the last stand-in's close would be read as the next one's start.
exec 3<>~/begun
cat >~/bin/claude <<'END'
hook() { echo "{\"session_id\": \"$$\"${MORE-}}" | tala hook "${0##*/}" "$@" --everywhere; }
reply() { eval "$(sed -n "s/.*have finished: \\([^']*\\)'RESULT'.*/\\1'$1'/p")"; }
hook SessionStart
[ "$STORY" = answers ] || hook UserPromptSubmit
[ "$STORY" != waits ] || hook PermissionRequest
echo >&3
case $STORY in
answers)
    hook Stop --wake 2>~/heard
    reply 'Yes, if the index is built concurrently.' <~/heard
    hook Stop
    read -r _ <~/task
    hook UserPromptSubmit | reply 'It needs no downtime.'
    hook Stop
    echo >&3
    ;;
works)
    read -r _ <~/limit
    hook PostToolUse
    MORE=', "error": "rate_limit"' hook StopFailure
    echo >&3
    ;;
waits)
    read -r command <~/prompt
    hook PostToolUse
    export CODEX_THREAD_ID=$$
    eval "$command" >~/printed
    ;;
esac
read -r _ <~/never
END
cp ~/bin/claude ~/bin/codex

cd ~/src/web
spec .claude/agents/postgres-pro.md postgres-pro 'Tunes database queries and backups.'
cd ~/src/api
spec .claude/agents/dba.md dba 'Reviews schema changes and migrations.'
spec .claude/agents/releaser.md releaser 'Cuts a release.' 'dependencies: [dab]'
spec .claude/skills/safe-migrate/SKILL.md safe-migrate 'Plans a migration that can be undone.'
for project in api web; do
    cd ~/src/"$project"
    git init -q -b main
    git add .
    git -c user.name=demo -c user.email=demo@example.invalid commit -q -m start
done

say 'Two repositories that never saw tala init, and a worktree. An agent runs in each of the three.'
cd ~/src/api
show 'git worktree add -q -b fix-login ../fix'
start ~/src/api claude answers --agent dba
start ~/src/fix claude works
start ~/src/web codex waits

say 'Who is out there? Any real agents of yours are listed too.'
cd ~/src/web
show 'tala discover --all'
show 'tala ps --all'

say 'Who can do this?'
show 'tala find review a database migration'

say 'The codex asks it. That wakes the idle agent, which answers by the command that it is shown.'
question='tala send --to dba@api --wait "Is the new index safe to add?"'
echo "codex@web$ $question"
echo "$question" >~/prompt
cat ~/printed
say 'This is what the model of dba saw.'
cat ~/heard

say 'You hand out two tasks. One agent answers, and the other hits a rate limit.'
show 'tala send --to dba@api --ask "Plan the migration."'
show 'tala send --to claude@api:fix --ask "Fix the login test."'
for pipe in ~/task ~/limit; do
    echo >"$pipe"
    read -r _ <&3
done
show 'tala questions'

say 'The messages are in the git directory. Nothing was written in a working tree.'
show 'git status --short --ignored'
show 'git -C ../api status --short --ignored'

say 'Is anything wrong with the specs?'
show 'tala -C ../api registry check' || :

say 'The agent dies, and the next look knows.'
dba=${agents# }
dba=${dba%% *}
show "kill -9 $dba"
wait "$dba" 2>/dev/null || :
show 'tala find -n1 review a database migration'
