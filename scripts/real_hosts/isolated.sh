#!/bin/sh
# Runs a command with a clean environment, in a network namespace that has only loopback.
# Whatever it leaves running, as Codex does, ends with it.
# $HOSTS is a list of folders, like $PATH, that hold fresh copies of the hosts and their Node:
#   HOSTS=... scripts/real_hosts/isolated.sh .venv/bin/pytest scripts/real_hosts/prove_*.py
exec unshare --net --pid --fork --mount-proc --kill-child --map-root-user env -i \
    PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOSTS="${HOSTS:?}" TMPDIR="${TMPDIR:-/tmp}" \
    HF_HOME="${HF_HOME:-$HOME/.cache/huggingface}" HF_HUB_OFFLINE=1 \
    sh -c 'ip link set lo up && HOME=$(mktemp -d) "$@"; exit' sh "$@"
