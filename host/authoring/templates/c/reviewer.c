// Rejects a change that adds forbidden text, or leaves a conflict marker in a file.
// Each dispatch has a fresh instance, so little needs to be freed.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin.h"

// The host's strings have a length and no final NUL.
static char *text_of(plugin_string_t string) {
  return strndup((char *)string.ptr, string.len);
}

// The user's value for a setting that plugin.toml declares.
static char *setting(plugin_carrier_t *carrier, const char *name) {
  for (size_t at = 0; at < carrier->settings.len; at++) {
    if (strcmp(text_of(carrier->settings.ptr[at].name), name) == 0) {
      return text_of(carrier->settings.ptr[at].value);
    }
  }
  return "";
}

static void reject(plugin_report_t *report, const char *kind, const char *path, uint32_t line,
                   const char *message) {
  triumvir_agent_types_finding_t finding = {
      .severity = 70, .file.is_some = true, .line = {true, line}};
  plugin_string_dup(&finding.kind, kind);
  plugin_string_dup(&finding.file.val, path);
  plugin_string_dup(&finding.message, message);
  triumvir_agent_types_list_finding_t *all = &report->findings;
  all->ptr = realloc(all->ptr, (all->len + 1) * sizeof finding);
  all->ptr[all->len++] = finding;
  report->status = TRIUMVIR_AGENT_TYPES_STATUS_{{REJECT}};
}

static void check_diff(plugin_report_t *report, const char *path, char *diff,
                       const char *forbidden) {
  uint32_t number = 0;
  for (char *line; (line = strsep(&diff, "\n"));) {
    if (sscanf(line, "@@ %*s +%u", &number) == 1) continue;
    if (number > 0 && line[0] == '+') {
      char *list = strdup(forbidden), *rest = list, *message = malloc(strlen(list) + 8);
      for (char *text; (text = strsep(&rest, "\n"));) {
        if (!*text || !strstr(line + 1, text)) continue;
        sprintf(message, "adds `%s`", text);
        reject(report, "forbidden", path, number, message);
      }
      free(list);
      free(message);
    }
    if (number > 0 && (line[0] == '+' || line[0] == ' ')) number++;
  }
}

static bool check_file(plugin_report_t *report, const char *path) {
  struct stat entry;
  if (lstat(path, &entry) != 0 || !S_ISREG(entry.st_mode)) return true;
  FILE *file = fopen(path, "r");
  if (!file) return false;
  char *line = NULL;
  size_t room = 0;
  for (uint32_t number = 1; getline(&line, &room, file) >= 0; number++) {
    if (strncmp(line, "<<<<<<< ", 8) == 0) {
      reject(report, "conflict", path, number, "a merge was left unfinished");
    }
  }
  return fclose(file) == 0;
}

static bool fail(plugin_string_t *why, const char *message) {
  plugin_string_dup(why, message);
  return false;
}

// The host calls this. `false` means that there is no verdict.
bool exports_plugin_run(plugin_carrier_t *carrier, plugin_report_t *report, plugin_string_t *why) {
  *report = (plugin_report_t){.status = TRIUMVIR_AGENT_TYPES_STATUS_{{ACCEPT}}};
  plugin_string_dup(&report->summary, "Checked by rules.");
  if (!carrier->change.is_some) return fail(why, "there is no change");
  // The worktree, as far as `read` in plugin.toml reaches.
  if (chdir("/workspace") != 0) return fail(why, "it may read no files");

  plugin_string_t *base = &carrier->change.val.pre_task_sha, *head = &carrier->change.val.head_sha;
  triumvir_agent_history_list_changed_file_t files;
  triumvir_agent_history_error_t error;
  if (!triumvir_agent_history_changed_files(base, head, &files, &error)) {
    return fail(why, text_of(error.val.failed));
  }
  const char *forbidden = setting(carrier, "forbidden");
  for (triumvir_agent_history_changed_file_t *it = files.ptr; it < files.ptr + files.len; it++) {
    if (it->binary || it->lines_added == 0) continue;
    plugin_string_t diff;
    if (!triumvir_agent_history_diff(base, head, &it->path, &diff, &error)) {
      return fail(why, text_of(error.val.failed));
    }
    const char *path = text_of(it->path);
    check_diff(report, path, text_of(diff), forbidden);
    if (!check_file(report, path)) return fail(why, "a changed file could not be read");
  }
  return true;
}
