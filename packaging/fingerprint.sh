#!/usr/bin/env bash
# Changes whenever set-up has to run again: new pins, new system packages or a moved checkout.
cd "$(dirname "$0")" && pwd -P && cksum setup.sh requirements.txt requirements-dev.txt
