package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
)

// exchange is one request to a route.
type exchange struct {
	server   *Server
	route    *route
	identify identifier
	w        http.ResponseWriter
	r        *http.Request

	caller
	ctx            context.Context
	query          url.Values
	run, call, seq uint64
	body           []byte
	// lease is the request's memory. held is the part of it that lasts as long as the handler.
	lease    lease
	held     int64
	payloads payloads
	// wrong is the first parameter that could not be read.
	wrong error
	// answering says that a part of the answer has been sent.
	answering bool
}

func (x *exchange) serve() {
	began := time.Now()
	err := x.attempt()
	status, code := http.StatusOK, "ok"
	level := slog.LevelDebug
	var answer *client.Error
	if err != nil {
		answer = answerTo(err)
		code, level = string(answer.Code), slog.LevelInfo
		status = cmp.Or(statuses[answer.Code], http.StatusConflict)
	} else if paced, ok := x.w.(*pacedWriter); ok && paced.status > http.StatusOK {
		status, code = paced.status, codeWith(paced.status)
	}
	var details []slog.Attr
	if err != nil && x.r.Context().Err() != nil && !errors.Is(err, client.ErrTimeout) {
		code, level = "gone", slog.LevelDebug
	} else if err != nil && status >= http.StatusInternalServerError {
		// Only these are logged in words, because a refusal may quote the request.
		level, details = slog.LevelError, []slog.Attr{slog.String("error", answer.Message)}
	}
	took := time.Since(began)
	if x.tenant != nil {
		x.tenant.metrics.count(x.route, code, took)
	}
	if logger := x.server.config.Logger; logger.Enabled(x.r.Context(), level) {
		if x.tenant != nil {
			details = append(details, slog.String("tenant", x.tenant.name), slog.String("token_id", x.tokenID), slog.Uint64("run", x.run))
		}
		logger.LogAttrs(x.r.Context(), level, "request", append(details, slog.String("route", x.route.method+" "+x.route.path),
			slog.Int("status", status), slog.String("code", code), slog.Duration("took", took), slog.String("remote", x.r.RemoteAddr))...)
	}
	if err != nil && x.answering {
		// Dropping the connection is the only way left to say that the answer is not whole.
		panic(http.ErrAbortHandler)
	} else if err != nil {
		sendError(x.w, x.r, answer)
	}
}

func codeWith(status int) string {
	for code, known := range statuses {
		if known == status {
			return string(code)
		}
	}
	return string(client.ErrInternal)
}

func (x *exchange) attempt() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			x.server.config.Logger.Error("a handler panicked", "type", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
			err = refuse(client.ErrInternal, "the server has a bug; its log says where")
		}
	}()
	if err := x.authorize(); err != nil {
		return err
	}
	if err := x.readAddress(); err != nil {
		return err
	}
	lane := x.route.lane
	if x.query.Has("wait") {
		lane = waiting
	}
	x.begin()
	defer x.rest()
	leaveToken, err := x.lanesOfToken().enter(lane, "token")
	if err != nil {
		return err
	}
	defer leaveToken()
	leave, err := x.arrive(lane)
	if err != nil {
		return err
	}
	defer leave()
	if lane == waiting {
		x.lease.connection.polling.Store(true)
		defer x.lease.connection.polling.Store(false)
	}
	if lane == writing || lane == reading {
		var cancel context.CancelFunc
		x.ctx, cancel = context.WithTimeout(x.ctx, x.server.config.Timeout+time.Duration(len(x.body)>>20)*time.Second)
		defer cancel()
	}
	if x.r.PathValue("run") != "" {
		if err := x.admitToRun(); err != nil {
			return err
		}
	}
	value, err := x.route.handle(x)
	if err != nil || value == nil {
		return err
	}
	return x.sendJSON(value)
}

// begin gives the request an empty lease. It ends with rest.
func (x *exchange) begin() {
	x.ctx, x.held = x.r.Context(), baseCost
	x.lease = lease{memory: x.server.memory, tenant: x.tenant.name, connection: connectionOf(x.ctx)}
}

// arrive reads the body, and takes a place in the tenant's lane.
func (x *exchange) arrive(lane lane) (leave func(), err error) {
	if err := x.receive(); err != nil {
		return nil, err
	}
	if leave, err = x.tenant.lanes.enter(lane, "tenant"); err != nil {
		return nil, err
	}
	if err := x.reserve(0); err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// admitToRun comes before every handler of a path with a run, each of which may read that run's opening.
func (x *exchange) admitToRun() error {
	if err := x.checkReaches(x.run); err != nil {
		return err
	}
	return x.reserveFor(x.run, costOfOpening)
}

// readAddress refuses what it does not know, so that a misspelt "withhold" discloses nothing.
func (x *exchange) readAddress() (err error) {
	x.run, x.call, x.seq = x.inPath("run"), x.inPath("call"), x.inPath("seq")
	if x.wrong == nil && x.role == Write && x.run == event.LedgerRun && x.r.PathValue("run") != "" {
		return refuse(client.ErrForbidden, "run 0 is the ledger's own")
	}
	if x.r.URL.RawQuery == "" {
		return x.wrong
	}
	if x.query, err = url.ParseQuery(x.r.URL.RawQuery); err != nil {
		return invalid("the query: %v", err)
	}
	for name, values := range x.query {
		if !slices.Contains(strings.Fields(x.route.parameters), name) {
			return invalid("the parameter %.40q is not known; this takes: %s", name, cmp.Or(x.route.parameters, "none"))
		}
		if len(values) > 1 && (name != "run" || x.route.lane == waiting) {
			return invalid("the parameter %s is repeated", name)
		}
	}
	return x.wrong
}

func (x *exchange) inPath(name string) uint64 {
	if text := x.r.PathValue(name); text != "" {
		return x.parseNumber(name, text)
	}
	return 0
}

func (x *exchange) parseNumber(name, text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil {
		x.expect(name, "a whole number below 2^53", text)
	}
	return n
}

func (x *exchange) expect(name, what, found string) {
	x.wrong = cmp.Or(x.wrong, invalid("expected %s to be %s, found %.40q", name, what, found))
}

// number, flag and instant read the query. The caller looks at x.wrong afterwards.
func (x *exchange) number(name string, fallback uint64) uint64 {
	if !x.query.Has(name) {
		return fallback
	}
	return x.parseNumber(name, x.query.Get(name))
}

func (x *exchange) flag(name string) bool {
	text := x.query.Get(name)
	if x.query.Has(name) && text != "true" && text != "false" {
		x.expect(name, "true or false", text)
	}
	return text == "true"
}

func (x *exchange) instant(name string) time.Time {
	instant, err := time.Parse(time.RFC3339, x.query.Get(name))
	if x.query.Has(name) && err != nil {
		x.expect(name, "a time such as 2026-01-31T09:00:00Z", x.query.Get(name))
	}
	return instant
}
