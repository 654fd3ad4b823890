package importer

import (
	"context"
	"iter"

	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func isExecLine(v rawjson.Value) bool {
	m, _ := provider.Read(v)
	return m.Format == provider.CodexExec && (m.Session.Exists() || len(m.Parts) > 0)
}

// execThreads yields a transcript for each time that codex exec was run, since each numbers its items anew.
func execThreads(ctx context.Context, f *file, lines iter.Seq[item]) (iter.Seq[transcript], error) {
	threads, started := newGrouping(f), uint64(0)
	for it := range lines {
		if m, _ := provider.Read(it.Value); m.Session.Exists() {
			started++
		}
		if err := threads.add(group{max(started, 1)}, it); err != nil {
			return nil, err
		}
	}
	return threads.transcripts(ctx, "", func(rows iter.Seq[spill.Row]) transcript {
		items := threads.items(rows)
		return transcript{
			family: execFamily, format: named(string(provider.CodexExec)), id: sessionOf(items), items: items,
			newReader: stateless(readExecLine), fits: true,
		}
	})
}

func readExecLine(c *converter, v rawjson.Value) {
	if m, _ := provider.Read(v); m.Format == provider.CodexExec {
		c.measured(v, m)
	} else {
		c.keep(v, execLine)
	}
}
