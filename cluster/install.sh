#!/usr/bin/env bash
# Run on each node by `ray up`: installs the project, at the pinned versions, into ~/set-study/env.
set -euo pipefail
cd ~/set-study

[ -x env/bin/python ] || python3 -m venv env
env/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[cluster]'
env/bin/python -m trainables.runtime

# Ray runs each of its commands in a shell that has read ~/.bashrc.
line='source ~/set-study/env/bin/activate'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
