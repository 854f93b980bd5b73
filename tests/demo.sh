#!/bin/sh
# Usage: demo.sh TALA. Shows tala on a scratch workspace with real daemons, and leaves nothing behind.
set -eu

PATH=$(cd "$(dirname "$1")" && pwd):$PATH
unset TALA_AGENT
scratch=$(mktemp -d "${TMPDIR:-/tmp}/tala.XXXXXX")
reviewer=

finish() {
    [ -z "$reviewer" ] || kill "$reviewer" 2>/dev/null || :
    for project in api docs web; do tala -C "$work/$project" stop >/dev/null 2>&1 || :; done
    cd / && rm -rf "$scratch"
}
# Three levels down, so that discover sees nothing but this workspace.
work=$scratch/me/src
trap finish EXIT
trap 'exit 1' HUP INT PIPE TERM

say() { printf '\n# %s\n' "$*"; }

show() {
    printf '%s$ %s\n' "${PWD##*/}" "$1"
    eval "$1"
}

# Usage: spec ID DESCRIPTION YAML
spec() {
    printf -- '---\nname: %s\ndescription: %s\n%s\n---\nDo it well.\n' "$1" "$2" "$3" >"$work/api/.claude/agents/$1.md"
}

mkdir -p "$work/api/.claude/agents" "$work/docs" "$work/web"
for project in api docs web; do tala -C "$work/$project" init >/dev/null; done
spec reviewer 'Reviews changes to the API.' 'capabilities: [review]
dependencies: [tester]'
spec tester 'Runs the tests and reads the failures.' 'capabilities: [testing]'
spec releaser 'Cuts a release.' 'dependencies: [reveiwer]'

say 'Three checkouts. The first message in one starts its daemon.'
cd "$work/api"
show 'tala send --as tester "All 212 tests pass."'

say 'Who is out there?'
cd "$work/web"
show 'tala discover'
show 'tala discover --json'

say 'What can the agents of api do, and is anything wrong with their specs?'
cd "$work/api"
show 'tala registry list'
show 'tala registry deps reviewer'
show 'tala registry check' || :

say 'Start the reviewer: a stand-in that answers one question, and then sleeps.'
show "tala run reviewer -- sh -c 'tala wait -s web && tala send -s web \"Looks good.\" && exec sleep 60' >/dev/null &"
reviewer=$!
until tala registry list --health idle >/dev/null 2>&1; do kill -0 "$reviewer" && sleep 0.1 || exit; done

say 'Who can review, and are they alive?'
cd "$work/web"
show 'tala discover --capability review'
show 'tala send --to api --wait "Would you review the login change?"'
show 'tala discover --capability review --long'

say 'It dies, and the next look knows.'
show "kill -9 $reviewer"
wait "$reviewer" 2>/dev/null || :
reviewer=
show 'tala discover --capability review'
