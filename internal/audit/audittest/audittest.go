// Package audittest makes audits for the tests of the reports.
package audittest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// Of records one observed run, exports it with or without its payloads, and audits the capsule.
func Of(t testing.TB, name string, withhold bool, events ...event.Draft) *audit.Audit {
	t.Helper()
	l := testkit.Ledger(t)
	_, err := l.Start(t.Context(), ledger.Opening{Name: name, Events: events})
	testkit.Check(t, err)
	return ofLedger(t, l, withhold)
}

func ofLedger(t testing.TB, l *ledger.Ledger, withhold bool) *audit.Audit {
	t.Helper()
	var capsule bytes.Buffer
	_, err := l.Export(t.Context(), &capsule, ledger.Selection{All: true, Withhold: withhold})
	testkit.Check(t, err)
	trustFile, err := l.TrustFile()
	testkit.Check(t, err)
	trust, err := verify.ParseTrust(strings.NewReader(trustFile))
	testkit.Check(t, err)
	result, err := verify.Evidence(&capsule, trust, verify.Options{Judge: gate.NewJudge(), Keep: audit.KeepAll})
	testkit.Check(t, err)
	audited, err := audit.New(result, nil, findings.Defaults())
	testkit.Check(t, err)
	return audited
}
