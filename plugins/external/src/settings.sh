# Sets up the CLIs that are known. Any other needs only its provider's usual variables.
export CLAUDE_CONFIG_DIR="${TRIUMVIR_LOGIN:-$HOME/.claude}" CLAUDE_CODE_TMPDIR="$TMPDIR"
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1
# It would otherwise hide `finish` behind a search.
export ENABLE_TOOL_SEARCH=false
# Root needs this to run Claude Code without its prompts.
export IS_SANDBOX=1 NO_BROWSER=1
# Codex's own sandbox cannot start inside the host's.
export CODEX_HOME="${TRIUMVIR_LOGIN:-$HOME/.codex}" INITIAL_AGENT_MODE=agent-full-access
export CODEX_CONFIG='{"project_doc_max_bytes":0,"skills":{"include_instructions":false},"features":{"plugins":false}}'
export GEMINI_CLI_HOME="${TRIUMVIR_LOGIN:-$HOME}" GEMINI_CLI_TRUST_WORKSPACE=true GEMINI_CLI_NO_RELAUNCH=true
export OPENCODE_DISABLE_PROJECT_CONFIG=1 OPENCODE_DISABLE_CLAUDE_CODE=1 OPENCODE_DISABLE_EXTERNAL_SKILLS=1
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1
mkdir -p "$CODEX_HOME" "$HOME/.local/share"
# opencode's variable for its login would move every other tool's data too.
if [ -n "$TRIUMVIR_LOGIN" ] && [ -d "$TRIUMVIR_LOGIN/opencode" ]; then
  ln -sfn "$TRIUMVIR_LOGIN/opencode" "$HOME/.local/share/opencode"
fi

if [ -n "$TRIUMVIR_GATEWAY_URL" ]; then
  model=$TRIUMVIR_MODEL url=$TRIUMVIR_GATEWAY_URL/v1
  export ANTHROPIC_MODEL="$model" ANTHROPIC_DEFAULT_HAIKU_MODEL="$model" GEMINI_MODEL="$model"
  case " $TRIUMVIR_PROVIDER_TOOLS " in *" web_search "*) search=live ;; *) search=disabled ;; esac
  cat > "$CODEX_HOME/config.toml" <<END
model = "$model"
model_provider = "triumvir"
web_search = "$search"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.triumvir]
name = "Triumvir"
base_url = "$url"
env_key = "TRIUMVIR_GATEWAY_TOKEN"
wire_api = "responses"
END
  mkdir -p "$HOME/.gemini"
  echo '{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}' \
    > "$HOME/.gemini/settings.json"
  case $TRIUMVIR_MODEL_API in
    anthropic) package=anthropic ;;
    gemini) package=google url=${url}beta ;;
    openai-responses) package=openai ;;
    *) package=openai-compatible ;;
  esac
  export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_CONFIG_CONTENT="{
    \"model\": \"triumvir/$model\",
    \"provider\": {\"triumvir\": {\"npm\": \"@ai-sdk/$package\", \"models\": {\"$model\": {}},
      \"options\": {\"baseURL\": \"$url\", \"apiKey\": \"$TRIUMVIR_GATEWAY_TOKEN\"}}}}"
fi
