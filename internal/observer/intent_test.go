//go:build linux && (amd64 || arm64)

package observer

import (
	"os"
	"strings"
	"testing"
)

func TestIntentsAreSpelledAsActionsAre(t *testing.T) {
	r := newRecorder(t)
	check(t, os.Mkdir("d/[x]", 0o700))
	check(t, os.Symlink("d/[x]", "odd"))
	for text, want := range map[string]string{
		"file_write:new":                     "$/new",
		"file_write:la":                      "$/la",
		"file_write:ld/b":                    "$/d/b",
		"file_write:ld/**":                   "$/d/**",
		"file_write:ld/no/where":             "$/d/no/where",
		"file_write:odd/*":                   `$/d/\[x]/*`,
		"file_write:odd/../b":                "$/d/b",
		"file_delete:" + r.dir + "/ld/a:b":   "$/d/a:b",
		"file_rename:a=>ld/*":                "$/a$/d/*",
		"process_exec:sh":                    escapeGlob(program("sh")),
		"process_exec:./la":                  "$/a",
		"process_exec:python3*":              "/**/python3*",
		"network_connect:*:443":              "*:443",
		"network_connect:127.0.0.?:*":        "127.0.0.?:*",
		"network_connect:[0::1]:80":          `\[::1]:80`,
		"network_connect:[::1]:*":            `\[::1]:*`,
		"network_connect:[::ffff:1.2.3.4]:5": "1.2.3.4:5",
		"network_connect:unix:ld/s":          "unix:$/d/s",
		"network_connect:unix:@s":            "unix:@s",
	} {
		intent, err := ParseIntent(text)
		if got := strings.ReplaceAll(intent.Target+intent.To, r.dir, "$"); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestAnIntentThatCouldNeverMatchIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "file_write", "file_write:", "write:a", "file_write:[", "file_rename:a=>", "process_exec:", "process_exec:no-such-program",
		"network_connect:", "network_connect:example.com:443", "network_connect:127.0.0.1",
	} {
		if intent, err := ParseIntent(text); err == nil {
			t.Errorf("%q became %+v", text, intent)
		}
	}
}
