#!/bin/sh
# Stands in for the command of `doorward run`: shows what it was given, and waits for a status.
if [ "$1" = login ]; then
    echo "Logged in using $LOGIN" >&2
    exit
fi
printf '%s\n' "$@" >arguments
env >environment
: >started
read -r status
exit "$status"
