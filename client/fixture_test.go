package client_test

import (
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/server"
)

// allowingAll returns the client of a new server whose policy allows every call.
func allowingAll(t *testing.T) *client.Client {
	eng := check(engine.Open(t.TempDir(), engine.Config{Policy: check(gate.Parse([]byte("default: allow")))}))
	t.Cleanup(func() { _ = eng.Close() })
	served := check(server.Share(eng))
	t.Cleanup(func() { _ = served.Close() })
	c := check(client.New(client.Config{URL: served.URL()}))
	t.Cleanup(c.Close)
	return c
}
