#!/bin/sh
# Usage: distcheck.sh TARGET_DIR. Installs tala in each of four ways outside the checkout, and tries each copy.
set -eu

mkdir -p "$1"
target=$(cd "$1" && pwd)
scratch=$(mktemp -d)
# A daemon leaves by itself when its project is deleted.
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
export CARGO_TARGET_DIR="$target"

try() {
    work=$scratch/a/b/$2
    mkdir -p "$work/api" "$work/web"
    env -i "$1" -C "$work/web" init
    env -i "$1" -C "$work/web" send hello
    env -i "$1" -C "$work/api" discover --timeout 30s | grep "/$2/web  *web  *running  *1\$"
    env -i "$1" -C "$work/web" stop
}

echo '== make install'
"$MAKE" install DESTDIR="$scratch/stage" PREFIX=/opt/tala
try "$scratch/stage/opt/tala/bin/tala" make
for page in tala-discover tala-ps tala-start; do
    MANPATH=$scratch/stage/opt/tala/share/man man "$page" | grep -c SYNOPSIS
done
for pair in bash:bash-completion/completions/tala zsh:zsh/site-functions/_tala fish:fish/vendor_completions.d/tala.fish; do
    "$scratch/stage/opt/tala/bin/tala" completions "${pair%:*}" | cmp - "$scratch/stage/opt/tala/share/${pair#*:}"
done
"$MAKE" uninstall DESTDIR="$scratch/stage" PREFIX=/opt/tala
[ -z "$(find "$scratch/stage" ! -type d)" ]

echo '== make dist'
"$MAKE" dist
mkdir -m 700 "$scratch/local" "$scratch/local/share"
tar -xzf "$target"/dist/*.tar.gz -C "$scratch/local" --strip-components 1
[ "$(stat -c %a "$scratch/local/share")" = 700 ]
ldd "$scratch/local/bin/tala" 2>&1 | grep -E 'statically linked|not a dynamic executable'
try "$scratch/local/bin/tala" dist
MANPATH=$scratch/local/share/man man tala-discover | grep -c SYNOPSIS
"$scratch/local/bin/tala" completions zsh | cmp - "$scratch/local/share/zsh/site-functions/_tala"
# A host and its container may each have one of the two, and must agree on which checkout is which.
work=$scratch/a/b/both
mkdir -p "$work"
env -i "$target/release/tala" -C "$work" init
env -i "$target/release/tala" -C "$work" send hello
env -i "$target/release/tala" -C "$work" stop
cp "$work/.tala/state/checkout.json" "$scratch"
env -i "$scratch/local/bin/tala" -C "$work" send again
env -i "$scratch/local/bin/tala" -C "$work" stop
cmp "$work/.tala/state/checkout.json" "$scratch/checkout.json"

# Cargo would take the checkout's build for that of the crate, whose files are dated long ago.
target=$target/distcheck
export CARGO_TARGET_DIR="$target"
"$CARGO" clean --release --package tala-discovery

echo '== the crate'
rm -f "$target"/package/*.crate
"$CARGO" package --locked --allow-dirty --no-verify
tar -xzf "$target"/package/*.crate -C "$scratch"
"$CARGO" install --locked --path "$scratch"/tala-discovery-* --root "$scratch/crate"
try "$scratch/crate/bin/tala" crate

echo '== cargo install --git'
# Cargo keeps its clone, so that goes in a scratch home which borrows the rest.
mkdir "$scratch/cargo"
for part in config.toml config registry; do
    [ ! -e "${CARGO_HOME:-$HOME/.cargo}/$part" ] || ln -s "${CARGO_HOME:-$HOME/.cargo}/$part" "$scratch/cargo"
done
CARGO_HOME=$scratch/cargo "$CARGO" install --locked --git "file://$PWD" --root "$scratch/git"
try "$scratch/git/bin/tala" git

echo '== all four work'
