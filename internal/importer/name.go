package importer

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

func (r *recording) name() string {
	if r.transcript.id != "" {
		return r.transcript.id
	}
	suffix := fmt.Sprintf("#%d", r.number)
	if r.transcript.unread {
		suffix += "-unparsed"
	}
	return withSuffix(baseName(r.file.name), suffix)
}

// usableID returns the first of a source's ids that can name a run, or "".
func usableID(ids ...rawjson.Value) string {
	for _, id := range ids {
		text := id.ShortText()
		if id.Size() <= event.MaxNameSize && strings.Trim(string(id.Bytes()), "0123456789") == "" {
			text = string(id.Bytes())
		}
		if event.CheckName(text) == nil {
			return text
		}
	}
	return ""
}

// baseName returns the file's name without folders, compression, or what a run's name cannot hold.
func baseName(path string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".gz"), ".zst"))
}

// withSuffix shortens name as far as the name limit demands.
func withSuffix(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), event.MaxNameSize-len(suffix))], "") + suffix
}

// freeName returns name, or name~N if that is taken. It doubles N and then
// halves the step, so that a million records with one id cost no million lookups each.
func freeName(l *ledger.Ledger, name string) (string, error) {
	nth := func(n int) string {
		if n == 1 {
			return name
		}
		return withSuffix(name, fmt.Sprintf("~%d", n))
	}
	taken, free := 0, 0
	for free == 0 || free-taken > 1 {
		n := max(2*taken, 1)
		if free > 0 {
			n = (taken + free) / 2
		}
		switch _, err := l.RunNamed(nth(n)); {
		case err == nil:
			taken = n
		case errors.Is(err, ledger.ErrNotFound):
			free = n
		default:
			return "", err
		}
	}
	return nth(free), nil
}
