#!/bin/sh
# Installs the pinned coding tools, and runs tests/tools against them in isolation.
#
# The tools run as an ordinary user in namespaces of their own: loopback only, an empty environment,
# scratch homes, and none of the machine's files but its programs. They all end with the check.
# It needs Linux, root, tmux, git, iproute2, npm and micromamba, and 2 GB in the folder TOOLS.
#
# usage: tools.sh TOOLS [TEST FILTER...]
set -eu

inside() {
    ip link set lo up
    mount -t tmpfs none /opt
    mkdir /opt/tools
    mount --bind "$1" /opt/tools
    shift
    cd /
    for folder in /* /var/tmp /usr/local /etc/claude-code /etc/codex /etc/gemini-cli /etc/opencode; do
        case $folder in
        /bin | /dev | /etc | /lib* | /opt | /proc | /sbin | /sys | /usr | /var) ;;
        *) [ ! -d "$folder" ] || mount -t tmpfs none "$folder" ;;
        esac
    done
    echo 'user:x:1000:1000::/home:/bin/bash' >/opt/passwd
    mount --bind /opt/passwd /etc/passwd
    mkdir /usr/local/bin
    for program in tala conda/bin/node conda/bin/bwrap conda/bin/rg conda/bin/socat; do
        ln -s "/opt/tools/$program" /usr/local/bin
    done
    export PATH=/opt/tools/npm/node_modules/.bin:/usr/local/bin:/usr/bin:/bin
    (cd /opt/tools/npm/node_modules/@anthropic-ai/claude-code && HOME=/root node install.cjs)
    (cd /opt/tools/npm/node_modules/opencode-ai && HOME=/root node postinstall.mjs)
    # This shell stays as the first process, and reaps the orphans.
    ISOLATED=1 setpriv --reuid 1000 --regid 1000 --clear-groups /opt/tools/check --test-threads 1 "$@"
}

if [ "$1" = --inside ]; then
    shift
    inside "$@"
    exit
fi

mkdir -p "$1/npm"
tools=$(cd "$1" && pwd)
shift

# Their install scripts run only inside.
pinned='@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
@github/copilot@1.0.102 opencode-ai@1.19.5 @qwen-code/qwen-code@0.24.4
@earendil-works/pi-coding-agent@1.11.0'
if [ "$(cat "$tools/pinned" 2>/dev/null)" != "$pinned" ]; then
    echo "$pinned" | xargs npm install --prefix "$tools/npm" --ignore-scripts --no-audit --no-fund
    echo "$pinned" >"$tools/pinned"
fi
if [ ! -x "$tools/conda/bin/socat" ]; then
    micromamba create -y -q -r "$tools/mamba" -p "$tools/conda" -c conda-forge nodejs=24 bubblewrap ripgrep socat
fi

"${CARGO:-cargo}" test --locked --test tools --no-run --message-format json-render-diagnostics >"$tools/build.json"
built() { sed -n "s|.*\"executable\":\"\([^\"]*/$1\)\".*|\1|p" "$tools/build.json"; }
install -s "$(built tala)" "$tools/tala"
install "$(built 'tools-[0-9a-f]*')" "$tools/check"
chmod a+rx "$tools"

exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    unshare --net --pid --ipc --mount-proc --fork --kill-child sh "$0" --inside "$tools" "$@"
