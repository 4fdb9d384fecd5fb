#!/bin/sh
# Stands in for a coding CLI. It keeps each prompt in its login folder, and then runs that folder's
# `author.sh` or `reviewer.sh`, if there is one, before it gives the verdict that means success.
[ "$1" = --version ] && { echo '1.2.3 (fake)'; exit; }
login=${CLAUDE_CONFIG_DIR:-${TRIUMVIR_LOGIN:?}}
prompt=$(cat)
case $(cat "$TRIUMVIR_SCHEMA") in
  *'"compliant"'*) part=reviewer success=compliant ;;
  *'"approved"'*) part=reviewer success=approved ;;
  *) part=author success=done ;;
esac
echo run >> "$login/$part.runs"
run=$(($(wc -l < "$login/$part.runs")))
printf '%s\n' "$prompt" > "$login/$part.$run.prompt"

# Claude Code's last line, with these fields.
result() {
  usage='{"m":{"inputTokens":100,"outputTokens":20,"cacheReadInputTokens":3}}'
  printf '{"subtype":"success","modelUsage":%s,%s,"type":"result"}\n' "$usage" "$1"
}
verdict() {
  result "\"is_error\":false,\"result\":\"$2\",\"structured_output\":{\"status\":\"$1\",\"summary\":\"$2\"}"
}

# shellcheck disable=SC1090
[ -f "$login/$part.sh" ] && . "$login/$part.sh"
verdict $success 'All is well.'
