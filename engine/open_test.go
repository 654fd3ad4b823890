package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestNoLedgerIsMadeWhereAVolumeIsNotMounted(t *testing.T) {
	mountPoint := t.TempDir()
	for _, shared := range []bool{false, true} {
		_, err := engine.Open(filepath.Join(mountPoint, "agents", "ledger"), engine.Config{Ledger: ledger.Options{Shared: shared}})
		wantError(t, err, ledger.ErrNoParent)
		expecting := ledger.Options{Shared: shared, Origin: "example.com/agents"}
		for _, dir := range []string{mountPoint, filepath.Join(mountPoint, "ledger")} {
			_, err = engine.Open(dir, engine.Config{Ledger: expecting})
			wantError(t, err, ledger.ErrNoLedger)
			_, err = ledger.Create(dir, ledger.Setup{}, expecting)
			wantError(t, err, ledger.ErrInvalid)
		}
	}
	if left := must(os.ReadDir(mountPoint)); len(left) > 0 {
		t.Fatalf("%v was created", left)
	}
	testkit.Check(t, must(engine.Open(filepath.Join(mountPoint, "ledger")+"/", engine.Config{})).Close())
}

func TestOnlyTheExpectedLedgerIsOpened(t *testing.T) {
	dir := t.TempDir()
	open := func(origin string, want error) {
		t.Helper()
		eng, err := engine.Open(dir, engine.Config{Ledger: ledger.Options{Shared: true, Origin: origin}})
		if wantError(t, err, want); err == nil {
			testkit.Check(t, eng.Close())
		}
	}
	holder := must(ledger.Create(dir, ledger.Setup{Origin: "example.com/test"}, ledger.Options{Shared: true}))
	open("example.com/live", ledger.ErrOtherLedger)
	testkit.Check(t, holder.Close())
	open("example.com/live", ledger.ErrOtherLedger)
	if _, err := os.Stat(filepath.Join(dir, "keys", "gate.key")); err == nil {
		t.Error("a key was made in the other ledger's folder")
	}
	open("example.com/test", nil)
	defer must(ledger.Open(dir, ledger.Options{Shared: true})).Close()
	open("example.com/test", nil)
}
