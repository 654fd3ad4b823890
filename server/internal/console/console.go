// Package console shows ledgers in a browser: read-only pages, made on the server, that load and run nothing.
//
// It shows the operator's store, which is no evidence, so no page gives a verdict. docs/console.md is its manual.
package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/page"
	"github.com/docket-ledger/docket/ledger"
)

// Access is what a token may read.
type Access struct {
	Ledger *ledger.Ledger
	Tenant string
	// Flags select the ledger in the commands that the pages show.
	Flags []string
	// Admit gives a page its memory, or refuses it. Its errors are the server's, as a [client.Error].
	Admit func(*http.Request) (Memory, error)
}

// Memory is what one page may take.
type Memory interface {
	// Reserve waits for what that work on a run takes.
	Reserve(run uint64, work Work) error
	// Keep gives back all but that many bytes, and Release everything.
	Keep(size int)
	Release()
}

// Work is what a page does with a run.
type Work int

// The kinds of work.
const (
	Naming  Work = iota // reads its opening
	Reading             // reads its payloads
	Judging             // parses them too
	Ruling              // holds the arguments of its open calls
)

// ErrDenied marks a token that is unknown or revoked, or that may not read.
var ErrDenied = errors.New("the token is not accepted")

const home = "/console/"

//go:embed *.html
var sources embed.FS

//go:embed console.css
var ownStyle string

var (
	style  = page.Style() + ownStyle
	policy = page.Policy(style) + "; img-src data:; form-action 'self'; frame-ancestors 'none'"
)

var templates = sync.OnceValues(func() (*template.Template, error) {
	parts, err := page.Parts(page.Links{Run: runLink, Event: timelineLink})
	if err != nil {
		return nil, err
	}
	return parts.Funcs(template.FuncMap{
		"total": output.Number[uint64], "many": output.Count[uint64],
		"style": func() template.CSS { return template.CSS(style) },
	}).ParseFS(sources, "*.html")
})

// Console is the handler of /console/, and of / to lead there.
type Console struct {
	authorize func(token string) (Access, error)
	logger    *slog.Logger
	routes    http.Handler
	sessions  sessions

	mu       sync.Mutex
	catalogs map[string]*catalog
}

// New returns a console that asks authorize on every request, with "" where nobody has signed in. The logger may be nil.
func New(authorize func(token string) (Access, error), logger *slog.Logger) *Console {
	if logger == nil {
		logger = slog.Default()
	}
	c := &Console{authorize: authorize, logger: logger, catalogs: map[string]*catalog{}}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(home, http.StatusFound))
	mux.HandleFunc("GET /console/sign-in", c.signInForm)
	mux.HandleFunc("POST /console/sign-in", c.signIn)
	mux.HandleFunc("POST /console/sign-out", c.signOut)
	for pattern, show := range map[string]func(*visit) error{
		"{$}":                             (*visit).runs,
		"pending":                         (*visit).pending,
		"runs/{run}":                      (*visit).timeline,
		"runs/{run}/findings":             (*visit).findings,
		"runs/{run}/pending":              (*visit).pendingOfRun,
		"runs/{run}/capsule":              (*visit).capsule,
		"runs/{run}/state":                (*visit).event,
		"runs/{run}/events/{seq}/payload": (*visit).payload,
		"":                                func(*visit) error { return fmt.Errorf("this page was %w", ledger.ErrNotFound) },
	} {
		mux.Handle("GET "+home+pattern, c.signedIn(show))
	}
	c.routes = http.NewCrossOriginProtection().Handler(mux)
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	// With no-referrer a browser would send the sign-in with the Origin null.
	h.Set("Referrer-Policy", "same-origin")
	// What is erased from the ledger must not live on in a cache.
	h.Set("Cache-Control", "no-store")
	c.routes.ServeHTTP(w, r)
}

// visit is one request for a page.
type visit struct {
	Access
	console    *Console
	w          http.ResponseWriter
	r          *http.Request
	hasSession bool
	// memory is nil before the sign-in.
	memory Memory
}

// frame is what every page is made from.
type frame struct {
	Title, Section string
	// Origin is empty before the sign-in.
	Origin, Tenant string
	HasSession     bool
	Fault          error
	Page           any
}

func (v *visit) show(name, title string, content any) error {
	return v.render(http.StatusOK, name, title, content)
}

// render sends nothing of a page that it cannot finish.
func (v *visit) render(status int, name, title string, content any) error {
	f := frame{Title: title, Section: name, Tenant: v.Tenant, HasSession: v.hasSession, Page: content}
	if v.Ledger != nil {
		s := v.Ledger.Status()
		f.Origin, f.Fault = s.Origin, s.Fault
	}
	parsed, err := templates()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := parsed.ExecuteTemplate(&text, name+".html", f); err != nil {
		return err
	}
	if v.memory != nil {
		v.memory.Keep(text.Cap())
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(text.Bytes()) // the browser has left
	return nil
}

var (
	errBadRequest  = errors.New("the address is wrong")
	errUnavailable = errors.New("the ledger cannot be reached just now")
)

// finish shows why a page could not be made, if it could not.
func (v *visit) finish(err error) {
	if err == nil {
		return
	}
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, errBadRequest):
		status = http.StatusBadRequest
	case errors.Is(err, client.ErrBusy):
		status = http.StatusTooManyRequests
	case errors.Is(err, errUnavailable), errors.Is(err, ledger.ErrClosed), errors.Is(err, ledger.ErrRead),
		errors.Is(err, ledger.ErrUnsigned), errors.Is(err, ledger.ErrUnvouched), v.r.Context().Err() != nil:
		status = http.StatusServiceUnavailable
	default:
		v.console.logger.Error("a page of the console failed", "path", v.r.URL.Path, "tenant", v.Tenant, "error", err)
	}
	if v.render(status, "problem", http.StatusText(status), err.Error()) != nil {
		http.Error(v.w, err.Error(), status)
	}
}

// number returns a number from the path or the query, or the fallback if there is none.
func (v *visit) number(name string, fallback uint64) (uint64, error) {
	text := v.r.PathValue(name)
	if text == "" {
		if text = v.r.URL.Query().Get(name); text == "" {
			return fallback, nil
		}
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%w: %s is %.40q, which is no number", errBadRequest, name, text)
	}
	return n, nil
}

func (v *visit) catalog() *catalog {
	c, erasures := v.console, v.Ledger.Erasures()
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.catalogs[v.Tenant]
	if known != nil {
		if known.ledger == v.Ledger && known.erasures == erasures {
			known.expiry.Reset(catalogLifetime)
			return known
		}
		known.stop()
		known.expiry.Stop()
	}
	fresh, tenant := newCatalog(v.Ledger, erasures), v.Tenant
	fresh.expiry = time.AfterFunc(catalogLifetime, func() { c.forget(tenant, fresh) })
	c.catalogs[tenant] = fresh
	return fresh
}

func (c *Console) forget(tenant string, idle *catalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if idle.stop(); c.catalogs[tenant] == idle {
		delete(c.catalogs, tenant)
	}
}
