//go:build linux && (amd64 || arm64)

package execrun

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestARunWhoseLedgerFailsIsSettledLater(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(t.TempDir())
	l, err := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	testkit.Check(t, err)
	stdin, input, err := os.Pipe()
	testkit.Check(t, err)
	output, stdout, err := os.Pipe()
	testkit.Check(t, err)
	defer input.Close()

	var result Result
	ended := make(chan error)
	go func() {
		command := observer.Command{Path: "/bin/sh", Args: []string{"sh", "-c", "echo; read x; : >unrecorded; read x"}, Stdin: stdin, Stdout: stdout}
		var err error
		result, err = Run(t.Context(), Job{Ledger: l, Dir: dir, Command: command})
		stdout.Close()
		ended <- err
	}()
	_, err = output.Read(make([]byte, 1))
	testkit.Check(t, err)
	if settled, err := Settle(l, dir); err != nil || len(settled) > 0 {
		t.Fatalf("a living run was settled: %v, %v", settled, err)
	}
	testkit.Check(t, l.Close())
	_, err = input.WriteString("\n")
	testkit.Check(t, err)
	if err := <-ended; !errors.Is(err, ErrLeftOpen) || !errors.Is(err, ledger.ErrClosed) || result.Code != 137 {
		t.Fatalf("got %+v, %v", result, err)
	}

	l, err = ledger.Open(dir, ledger.Options{})
	testkit.Check(t, err)
	defer l.Close()
	for _, want := range [][]uint64{{result.Run}, nil} {
		if settled, err := Settle(l, dir); err != nil || !slices.Equal(settled, want) {
			t.Fatalf("settled %v, %v", settled, err)
		}
	}
	events := testkit.Collect(t, l.Events(result.Run, ledger.Read{}))
	_, lost := events[len(events)-2].Body.(event.ObservationLost)
	if sealed, _ := events[len(events)-1].Body.(event.RunSealed); !lost || sealed.End != event.Failed {
		t.Errorf("the run ends with %+v", events[len(events)-2:])
	}
}

func TestALossIsCountedIfTheLedgerRecovers(t *testing.T) {
	ending := Job{}.ending(observer.Exit{}, &observer.RecordError{Actions: 3, Err: ledger.ErrNoSpace})
	if len(ending) != 2 || ending[0].Body != (event.ObservationLost{Count: 3}) {
		t.Errorf("got %+v", ending)
	}
}
