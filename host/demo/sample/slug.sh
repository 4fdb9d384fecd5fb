#!/bin/sh
# Turns a title into a slug for a URL.
printf '%s\n' "$1" |
  tr 'A-Z' 'a-z' |
  tr ' ' '-'
