#!/usr/bin/env bash
# Stands in for a CLI that speaks ACP. For each prompt it runs the script that its argument names,
# with the prompt in $line and the count of its conversation's turns in $turn.
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$id,\"result\":$1"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":$1}"; }
field() { sed -n "s|.*\"$1\":\"\([^\"]*\)\".*|\1|p"; }

say() {
  update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$(tr -d '"\\\r\n' <<<"$*")\"}}"
}
uses() {
  update "{\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"$1\",\"title\":\"$1\",\"status\":\"$2\"}"
}
# Asks to use a tool of this kind on this path, and says what was chosen.
asks() {
  local call="{\"toolCallId\":\"$1 $2\",\"title\":\"$1\",\"kind\":\"$1\",\"locations\":[{\"path\":\"$PWD/$2\"}]}"
  local options='[{"optionId":"ever","name":"","kind":"allow_always"},{"optionId":"no","name":"","kind":"reject_once"},{"optionId":"once","name":"","kind":"allow_once"}]'
  send "\"id\":\"q\",\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s\",\"toolCall\":$call,\"options\":$options}"
  read -r answer
  say "$1 $2: $(field optionId <<<"$answer")"
}
verdict() { echo "{\"status\":\"$1\",\"summary\":\"${2:-Fine.}\"}" >"$TRIUMVIR_VERDICT"; }
# Prints the response to a POST of a body to an address, with a token.
post() (
  address=${1#http://}
  host=${address%%/*}
  exec 3<>"/dev/tcp/${host/://}"
  printf 'POST /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n' "${address#*/}" "$host" "$2" >&3
  printf 'Accept: application/json, text/event-stream\r\nConnection: close\r\nContent-Length: %s\r\n\r\n%s' "${#3}" "$3" >&3
  cat <&3
)
model() {
  post "$ANTHROPIC_BASE_URL/v1/messages" "$ANTHROPIC_API_KEY" \
    "{\"model\":\"dearer\",\"max_tokens\":100,\"messages\":[{\"role\":\"user\",\"content\":\"From the CLI\"}]$1}"
}
calls() {
  post "$tools" "$token" "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"$1\",\"arguments\":$2}}"
}

echo 'A line from a wrapper'
while read -r line; do
  id=$(grep -o '"id":\("[^"]*"\|[0-9]*\)' <<<"$line" | head -n 1 | cut -d: -f2-)
  case $line in
  *'"method":"initialize"'*)
    reply '{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"mcpCapabilities":{"http":true}}}'
    ;;
  *'"method":"session/new"'* | *'"method":"session/load"'*)
    tools=$(field url <<<"$line") token=$(field value <<<"$line" | cut -d' ' -f2)
    [ -e ~/turns ] && say 'Told again'
    reply '{"sessionId":"s"}'
    ;;
  *'"method":"session/prompt"'*)
    echo >>~/turns
    # shellcheck disable=SC2034
    turn=$(wc -l <~/turns)
    # shellcheck disable=SC1090
    . "$1"
    reply '{"stopReason":"end_turn","usage":{"inputTokens":100,"outputTokens":20}}'
    ;;
  esac
done
