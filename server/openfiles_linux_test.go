package server

import (
	"syscall"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
)

func TestConnectionsLeaveTheLedgersHalfOfTheFiles(t *testing.T) {
	var before syscall.Rlimit
	testkit.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	testkit.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1000, Max: before.Max}))
	defer func() { testkit.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }()
	if got := must(newServer(Config{Expected: []string{"a"}})).config.MaxConnections; got != 500 {
		t.Errorf("it takes %d connections", got)
	}
}
