package server

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/server/internal/console"
)

// caller is who makes a request.
type caller struct {
	tenant  *tenant
	role    Role
	tokenID string
	// name is the token's.
	name string
}

type identifier func(*http.Request) (caller, error)

func (s *Server) byToken(r *http.Request) (caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller{}, refuse(client.ErrUnauthorized, "send a token as \"Authorization: Bearer TOKEN\"; docket token create --role ROLE makes one")
	}
	return s.holderOf(strings.TrimSpace(secret))
}

func (s *Server) holderOf(secret string) (caller, error) {
	token, err := s.config.Tokens.check(secret)
	switch {
	case errors.Is(err, ErrNoToken):
		return caller{}, refuse(client.ErrUnauthorized, "the token is unknown or revoked; docket token create --role ROLE makes one")
	case err != nil:
		s.config.Logger.Error("a token cannot be checked", "error", err)
		return caller{}, refuse(client.ErrUnavailable, "the token cannot be checked now")
	}
	t, err := s.tenantCalled(token.Tenant)
	return caller{t, token.Role, token.ID, token.Name}, err
}

// authorize is asked again by a request that goes on for long, so that a revocation ends it.
func (x *exchange) authorize() error {
	who, err := x.identify(x.r)
	if err != nil {
		return err
	}
	x.caller = who
	// The answer is the same whether or not the other tenant exists.
	if named := x.r.PathValue("tenant"); named != "" && named != who.tenant.name {
		return refuse(client.ErrForbidden, "the token is for another tenant")
	}
	if !slices.Contains(x.route.roles, who.role) {
		return refuse(client.ErrForbidden, "this takes one of the roles %v, and the token's is %.40s", x.route.roles, who.role)
	}
	return nil
}

func (s *Server) consoleAccess(secret string) (console.Access, error) {
	who, err := s.holderOf(secret)
	if errors.Is(err, client.ErrUnavailable) {
		return console.Access{}, err
	}
	if err != nil || !slices.Contains(readers, who.role) {
		return console.Access{}, console.ErrDenied
	}
	return console.Access{
		Ledger: who.tenant.ledger, Tenant: who.tenant.name, Flags: []string{"--dir", who.tenant.engine.Dir()},
		Admit: func(r *http.Request) (console.Memory, error) { return s.admitPage(who, r) },
	}, nil
}

// ownSiteOnly keeps web pages from elsewhere out. One that points its own name at this address still sends that name as the Host.
func (s *Server) ownSiteOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch {
		case !s.isOwnHost(r.Host):
			err = refuse(client.ErrForbidden, "the server does not answer to the name %.100q; docket serve --host NAME adds one", r.Host)
		case isFromElsewhere(r):
			err = refuse(client.ErrForbidden, "a web page from elsewhere cannot use this server")
		default:
			next.ServeHTTP(w, r)
			return
		}
		s.turnAway(w, r, err)
	})
}

func withoutPort(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]."))
}

func (s *Server) isOwnHost(host string) bool {
	name := withoutPort(host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	listed := slices.ContainsFunc(s.config.Hosts, func(own string) bool { return withoutPort(own) == name })
	return name != "" && listed || s.certificate != nil && s.certificate.names(name)
}

func isFromElsewhere(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if parsed, err := url.Parse(origin); err != nil || !strings.EqualFold(parsed.Host, r.Host) {
			return true
		}
	}
	site := r.Header.Get("Sec-Fetch-Site")
	if site == "" || site == "same-origin" || site == "none" {
		return false
	}
	// A link to the console, as in a chat, may be followed.
	toConsole := r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, "/console/")
	return !toConsole || r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}
