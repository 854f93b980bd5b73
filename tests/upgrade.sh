#!/bin/sh
# Builds each released commit from this repository's history, and runs tests/upgrade against it.
# The argument is cargo's target folder, under which the released builds are kept.
set -eu

cargo=${CARGO:-cargo}
mkdir -p "$1"
target=$(cd "$1" && pwd)

# Usage: check COMMIT API_REVISION [TEST FILTER...]
check() {
    cache=$target/release-$1
    if [ ! -x "$cache/tala" ]; then
        if ! git cat-file -e "$1^{commit}" 2>/dev/null; then
            echo "$0: commit $1 is not in this clone; try \`git fetch --unshallow\`" >&2
            exit 2
        fi
        rm -rf "$cache"
        mkdir -p "$cache/source"
        git archive "$1" | tar -x -C "$cache/source"
        "$cargo" build --locked --manifest-path "$cache/source/Cargo.toml" --target-dir "$cache/target"
        mv "$cache/target/debug/tala" "$cache/tala"
        rm -rf "$cache/source" "$cache/target"
    fi
    revision=$2
    shift 2
    RELEASED_TALA=$cache/tala RELEASED_REVISION=$revision "$cargo" test --locked --test upgrade -- "$@"
}

check 4558c5f 1 --skip grants:: --skip agents:: --skip steps::
check 89ad1d9 2 --skip grants:: --skip agents:: --skip steps::
check 2399364 5 grants:: agents:: steps::
