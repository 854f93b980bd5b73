#!/bin/sh
# Builds the released commit from this repository's history, and runs tests/upgrade against it.
# The argument is cargo's target folder, under which the released build is kept.
set -eu

release=4558c5f
cargo=${CARGO:-cargo}
mkdir -p "$1/release-$release"
cache=$(cd "$1/release-$release" && pwd)

if [ ! -x "$cache/tala" ]; then
    if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
        echo "$0: commit $release is not in this clone; try \`git fetch --unshallow\`" >&2
        exit 2
    fi
    rm -rf "$cache/source"
    mkdir "$cache/source"
    git archive "$release" | tar -x -C "$cache/source"
    "$cargo" build --locked --manifest-path "$cache/source/Cargo.toml" --target-dir "$cache/target"
    mv "$cache/target/debug/tala" "$cache/tala"
    rm -rf "$cache/source" "$cache/target"
fi

RELEASED_TALA=$cache/tala "$cargo" test --locked --test upgrade
