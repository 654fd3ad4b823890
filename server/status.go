package server

import (
	_ "embed"
	"errors"
	"net/http"
	"slices"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

//go:embed openapi.yaml
var openAPI []byte

func (x *exchange) openAPI() (any, error) { return x.sendWhole("application/yaml", openAPI, nil) }

func (x *exchange) status() (any, error) {
	created, err := x.tenant.ledger.Event(event.LedgerRun, 0)
	s := x.tenant.ledger.Status()
	status := client.Status{
		Tenant: x.tenant.name, Role: string(x.role), Origin: s.Origin, Ledger: created.Hash, Size: s.Size, Signed: s.Signed,
		GateKey: x.tenant.engine.GateKey(), MaxBody: x.server.config.MaxBody,
	}
	if fault := x.tenant.health(); fault != nil {
		status.Fault = fault.Error()
	}
	return status, err
}

// health returns why the tenant needs its operator, if it does.
func (t *tenant) health() error {
	if fault := t.fault(); fault != nil {
		return fault
	}
	status := t.ledger.Status()
	if errors.Is(status.MirrorFault, ledger.ErrMirrorUnfit) {
		return status.MirrorFault
	}
	return status.Unfinished
}

// health needs no token, so it names no tenant and no cause. One tenant's fault must not take the others' server away,
// so only that tenant's own path tells of it. The path of a tenant that is not there answers as the server's does.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	tenants := s.attached()
	if t, err := s.tenantCalled(r.PathValue("tenant")); err == nil {
		tenants = []*tenant{t}
	} else if errors.Is(err, client.ErrUnavailable) {
		tenants = nil
	}
	if s.closing.Err() == nil && slices.ContainsFunc(tenants, func(t *tenant) bool { return t.health() == nil }) {
		send(w, http.StatusOK, textType, []byte("ok\n"))
		return
	}
	sendError(w, r, refuse(client.ErrUnavailable, "no ledger is sound, takes appends and has finished its erasures, or the server is shutting down"))
}
