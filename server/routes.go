package server

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/client"
)

var (
	anyRole = []Role{Write, Read, Admin}
	writers = []Role{Write, Admin}
	readers = []Role{Read, Admin}
	admins  = []Role{Admin}
)

// route is one operation of openapi.yaml. Every one but the health check is here, and so behind a token.
type route struct {
	method, path string
	roles        []Role
	lane         lane
	// parameters are those that its query may have.
	parameters string
	// handle returns what to send as JSON, or nil if it has answered itself.
	handle func(*exchange) (any, error)
}

const (
	get, post    = http.MethodGet, http.MethodPost
	tracesPath   = "/v1/traces"
	healthPath   = "/healthz"
	tenantPrefix = "/tenants/{tenant}"
)

var routes = []route{
	{post, "/v1/runs", writers, writing, "", (*exchange).start},
	{get, "/v1/runs", readers, scanning, "from limit", (*exchange).listRuns},
	{get, "/v1/runs/named", anyRole, reading, "name", (*exchange).findRun},
	{get, "/v1/runs/{run}", anyRole, reading, "at wait after", (*exchange).replay},
	{post, "/v1/runs/{run}/events", writers, writing, "", (*exchange).appendEvents},
	{get, "/v1/runs/{run}/events", anyRole, reading, "from limit withhold", (*exchange).listEvents},
	{post, "/v1/runs/{run}/resume", writers, writing, "", (*exchange).resume},
	{post, "/v1/runs/{run}/seal", writers, writing, "", (*exchange).seal},
	{post, "/v1/runs/{run}/cancel", writers, writing, "", (*exchange).cancel},

	{post, "/v1/runs/{run}/calls", writers, writing, "", (*exchange).propose},
	{get, "/v1/runs/{run}/calls/{call}", anyRole, reading, "wait after", (*exchange).getProgress},
	{post, "/v1/runs/{run}/calls/{call}/dispatch", writers, writing, "", (*exchange).dispatch},
	{post, "/v1/runs/{run}/calls/{call}/result", writers, writing, "", (*exchange).report},
	{post, "/v1/runs/{run}/calls/{call}/abandon", writers, writing, "", (*exchange).abandon},
	{post, "/v1/runs/{run}/calls/{call}/poll", writers, writing, "", (*exchange).poll},
	{post, "/v1/runs/{run}/calls/{call}/statement", writers, writing, "", (*exchange).recordStatement},

	{get, "/v1/pending", readers, scanning, "", (*exchange).listPending},
	{get, "/v1/runs/{run}/pending", anyRole, reading, "", (*exchange).listRequests},
	{post, "/v1/runs/{run}/rulings", writers, writing, "", (*exchange).submit},

	{get, "/v1/runs/{run}/findings", readers, scanning, "", (*exchange).findings},
	{get, "/v1/tail", readers, waiting, "from run withhold", (*exchange).tail},
	{get, "/v1/runs/{run}/events/{seq}/receipt", anyRole, reading, "cose", (*exchange).receipt},
	{get, "/v1/capsule", readers, scanning, "run all since until withhold notes compact from", (*exchange).capsule},
	{get, "/v1/checkpoint", anyRole, reading, "", (*exchange).checkpoint},
	{get, "/v1/trust", anyRole, reading, "", (*exchange).trust},
	{get, "/v1/log/checkpoint", readers, scanning, "", (*exchange).tiledCheckpoint},
	{get, "/v1/log/tile/{path...}", readers, reading, "", (*exchange).tile},
	{post, tracesPath, writers, tracing, "", (*exchange).traces},

	{post, "/v1/erasures", admins, scanning, "", readingAll((*exchange).erase)},
	{post, "/v1/runs/{run}/hold", admins, writing, "", (*exchange).hold},
	{post, "/v1/runs/{run}/release", admins, writing, "", (*exchange).release},
	{get, "/v1/holds", readers, reading, "", (*exchange).holds},
	{post, "/v1/retention", admins, writing, "", (*exchange).setRetention},
	{get, "/v1/retention", readers, reading, "", (*exchange).retention},
	{get, "/v1/backup", admins, scanning, "", readingAll((*exchange).backup)},

	{get, "/v1/status", anyRole, reading, "", (*exchange).status},
	{get, "/v1/openapi.yaml", anyRole, reading, "", (*exchange).openAPI},
	{get, "/metrics", readers, reading, "", (*exchange).metrics},
}

func (s *Server) api(identify identifier) *http.ServeMux {
	byPath := map[string]map[string]*route{}
	for i, r := range routes {
		if byPath[r.path] == nil {
			byPath[r.path] = map[string]*route{}
		}
		byPath[r.path][r.method] = &routes[i]
	}
	mux := http.NewServeMux()
	for path, methods := range byPath {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		handler := func(w http.ResponseWriter, r *http.Request) {
			if route := methods[r.Method]; route != nil {
				(&exchange{server: s, route: route, identify: identify, w: w, r: r}).serve()
				return
			}
			w.Header().Set("Allow", allowed)
			s.turnAway(w, r, refuse(client.ErrMethodNotAllowed, "this path takes %s", allowed))
		}
		mux.HandleFunc(path, handler)
		mux.HandleFunc(tenantPrefix+path, handler)
	}
	mux.HandleFunc("GET "+healthPath, s.health)
	mux.HandleFunc("GET "+tenantPrefix+healthPath, s.health)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.turnAway(w, r, refuse(client.ErrNotFound, "there is no such path; /v1/openapi.yaml lists them"))
	})
	return mux
}
